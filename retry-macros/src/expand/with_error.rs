//! Emits the item beside an error, so that the one error is all that the user sees.

use crate::expand::block;
use crate::parse::attribute::crate_path;
use crate::parse::block::Block;
use crate::parse::function::Function;
use crate::tokens::{Runtime, code};
use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Ident, Result, Token};

pub(crate) fn function(error: &Error, arguments: &TokenStream, item: &TokenStream) -> TokenStream {
    let error = error.to_compile_error();
    let Ok(mut function) = syn::parse2::<Function>(item.clone()) else {
        return code!(#error #item);
    };
    bind_context(arguments, &mut function);
    // A `mut` may be needed only by an option, whose code is left out here.
    code!(#error #[allow(unused_mut)] #function)
}

pub(crate) fn block(error: &Error, arguments: &TokenStream, item: &TokenStream) -> TokenStream {
    let error = error.to_compile_error();
    let Ok(mut parsed) = syn::parse2::<Block>(item.clone()) else { return code!(#error #item) };
    for method in block::retried(&mut parsed) {
        bind_context(arguments, method);
    }
    let import = block::import(&parsed, Runtime(salvage(arguments, "crate", crate_path).as_ref()));
    code!(#error #import #parsed)
}

/// Gives the body the variable that the option `context` would have bound.
fn bind_context(arguments: &TokenStream, function: &mut Function) {
    let Some(context) = salvage(arguments, "context", Ident::parse) else { return };
    let path = salvage(arguments, "crate", crate_path);
    let (runtime, statements) = (Runtime(path.as_ref()), &function.statements);
    let context_type = runtime.public("RetryContext");
    function.statements = code! {
        #[allow(unused_variables)]
        let #context: &#context_type = #runtime::typed();
        #statements
    };
}

/// The value of `name = value`, among arguments that do not parse as a whole.
fn salvage<T>(
    arguments: &TokenStream,
    name: &str,
    parse: fn(ParseStream<'_>) -> Result<T>,
) -> Option<T> {
    let search = |input: ParseStream<'_>| {
        let mut found = None;
        while !input.is_empty() {
            let ahead = input.fork();
            if ahead.call(Ident::parse_any).is_ok_and(|word| word == name)
                && ahead.parse::<Token![=]>().is_ok()
            {
                found = found.or(parse(&ahead).ok());
            }
            input.parse::<TokenTree>()?;
        }
        Ok(found)
    };
    search.parse2(arguments.clone()).ok()?
}

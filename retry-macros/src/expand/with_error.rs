//! Emits the item beside an error, so that the one error is all that the user sees.

use crate::expand::block;
use crate::parse::attribute::crate_path;
use crate::parse::block::Block;
use crate::parse::function::Function;
use crate::tokens::{Runtime, code};
use crate::words::{Words, word};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{Parse, Parser};
use syn::{Error, Ident};

pub(crate) fn function(error: &Error, arguments: &TokenStream, item: &TokenStream) -> TokenStream {
    let error = error.to_compile_error();
    let Ok(mut function) = Function::read(item).map(block::unmarked) else {
        return code!(#error #item);
    };
    bind_context(arguments, &mut function);
    // A variable or its `mut` may be needed only by an option, whose code is left out here.
    code!(#error #[allow(unused_mut, unused_variables)] #function)
}

pub(crate) fn block(error: &Error, arguments: &TokenStream, item: &TokenStream) -> TokenStream {
    let error = error.to_compile_error();
    let Some(Ok(mut parsed)) = Block::read(item) else { return code!(#error #item) };
    for method in block::retried(&mut parsed) {
        bind_context(arguments, method);
        // Without the block's mark, `#[no_retry(once)]` would be one more error.
        for written in method.attributes.iter_mut().filter(|it| block::is_named(it, "no_retry")) {
            written.meta = written.path().clone().into();
        }
    }
    let import = block::import(&parsed, Runtime(salvage(arguments, "crate", crate_path).as_ref()));
    code!(#error #import #parsed)
}

/// Gives the body the variable that the option `context` would have bound.
fn bind_context(arguments: &TokenStream, function: &mut Function) {
    let Some(context) = salvage(arguments, "context", Ident::parse) else { return };
    // If an argument has the name too, the body means the context only where it asks about retries.
    let body = Words::of(function.statements.clone());
    let asks = |method: &str| {
        ["retr", "attempt", "previous_error", "function_name", "idempotency"]
            .iter()
            .any(|it| method.contains(it))
    };
    if Words::of(function.signature.inputs.to_token_stream()).names(&context)
        && !body.outer(&word(&context)).any(|used| used.method().is_some_and(asks))
    {
        return;
    }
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
fn salvage<T>(arguments: &TokenStream, name: &str, parser: impl Parser<Output = T>) -> Option<T> {
    let tokens: Vec<TokenTree> = arguments.clone().into_iter().collect();
    let value = tokens.split(|token| token.to_string() == ",").find_map(|option| match option {
        [word, sign, value @ ..] if format!("{word}{sign}") == format!("{name}=") => Some(value),
        _ => None,
    });
    parser.parse2(value?.iter().cloned().collect()).ok()
}

//! The type of one attempt's result, in a form that can be written inside a body.

use crate::parse::function::group;
use crate::tokens::code;
use crate::words::Words;
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Ident, Result, Token, Type};

/// `Result<impl Iterator, E>` becomes `Result<_, E>`.
pub(crate) fn nameable(written: &Type) -> TokenStream {
    without_impl.parse2(written.to_token_stream()).unwrap_or_else(|_| code!(_))
}

fn without_impl(input: ParseStream<'_>) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    while !input.is_empty() {
        if input.peek(Token![impl]) {
            input.parse::<Type>()?;
            tokens.extend(code!(_));
            continue;
        }
        tokens.extend([match input.parse()? {
            TokenTree::Group(inner) => {
                group(inner.delimiter(), inner.span(), without_impl.parse2(inner.stream())?).into()
            }
            other => other,
        }]);
    }
    Ok(tokens)
}

/// The output of a future type.
pub(crate) fn output_of(future: &Type) -> TokenStream {
    let tokens = future.to_token_stream();
    if !Words::of(tokens.clone()).has("impl") {
        return code!(<#tokens as ::core::future::Future>::Output);
    }
    written_output(future).map_or_else(|| code!(_), |output| nameable(&output))
}

/// The first `Output = T` in a future type.
pub(crate) fn written_output(future: &Type) -> Option<Type> {
    first_output.parse2(future.to_token_stream()).ok()?
}

fn first_output(input: ParseStream<'_>) -> Result<Option<Type>> {
    let mut output = None;
    while !input.is_empty() {
        if output.is_none()
            && input.peek2(Token![=])
            && input.fork().parse::<Ident>().is_ok_and(|word| word == "Output")
        {
            input.parse::<Ident>()?;
            input.parse::<Token![=]>()?;
            output = Some(input.parse()?);
        } else if let TokenTree::Group(inner) = input.parse()? {
            output = output.or(first_output.parse2(inner.stream())?);
        }
    }
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::written_output;
    use quote::ToTokens;

    #[test]
    fn the_output_is_the_first_that_is_assigned() {
        for future in [
            "impl Future<Output = A>",
            "impl Both<Output, Item = B, Output = A>",
            "impl Future<Output = A> + Add<Output = B>",
            "Box<(dyn Future<Output = A> + Send)>",
        ] {
            let output = written_output(&syn::parse_str(future).unwrap());
            assert_eq!(output.to_token_stream().to_string(), "A", "{future}");
        }
    }
}

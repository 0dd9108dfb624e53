//! The type of one attempt's result, in a form that can be written inside a body.

use crate::tokens::{code, group};
use crate::words::Words;
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{
    GenericArgument, Ident, Lifetime, PathArguments, Result, Token, Type, TypeParamBound, TypePath,
};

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

/// Whether the error in this result type is written with a lifetime, as in `Box<dyn Error + 'a>`, or
/// is an associated type, which may hold a lifetime of its `impl`.
pub(crate) fn error_may_borrow(result: &Type) -> bool {
    let is_short = |lifetime: &Lifetime| lifetime.ident != "static";
    match result {
        Type::Group(inner) => error_may_borrow(&inner.elem),
        Type::Paren(inner) => error_may_borrow(&inner.elem),
        Type::Reference(reference) => reference.lifetime.as_ref().is_none_or(is_short),
        Type::TraitObject(object) => object
            .bounds
            .iter()
            .any(|bound| matches!(bound, TypeParamBound::Lifetime(lifetime) if is_short(lifetime))),
        Type::Path(TypePath { qself: Some(owner), path, .. })
            if path.segments.iter().any(|name| name.ident == "Future") =>
        {
            future_may_borrow(&owner.ty)
        }
        Type::Path(path) if is_associated(path) => true,
        Type::Path(path) => path.path.segments.last().is_some_and(|last| {
            let PathArguments::AngleBracketed(arguments) = &last.arguments else { return false };
            // The first argument, as in `io::Result<T>`, is taken for the value's type and not the
            // error's, unless this is a pointer.
            let is_pointer = ["Box", "Arc", "Rc"].iter().any(|pointer| last.ident == pointer);
            let values = usize::from(!is_pointer);
            arguments.args.iter().enumerate().any(|(index, argument)| match argument {
                GenericArgument::Lifetime(lifetime) => is_short(lifetime),
                GenericArgument::Type(inner) if index >= values => error_may_borrow(inner),
                GenericArgument::Type(Type::Path(only)) if arguments.args.len() == 1 => {
                    is_associated(only) && is_named_as_error(only)
                }
                _ => false,
            })
        }),
        _ => false,
    }
}

/// The same for a future type, which may be an alias such as `BoxFuture<'a, Result<T, E>>`.
fn future_may_borrow(future: &Type) -> bool {
    if let Some(output) = written_output(future) {
        return error_may_borrow(&output);
    }
    let Type::Path(path) = future else { return false };
    if is_associated(path) {
        return true;
    }
    let Some(PathArguments::AngleBracketed(arguments)) =
        path.path.segments.last().map(|last| &last.arguments)
    else {
        return false;
    };
    match arguments.args.last() {
        Some(GenericArgument::Type(output)) => error_may_borrow(output),
        _ => false,
    }
}

/// `Self::Error`, `T::Error` or `<T as Trait>::Error`.
fn is_associated(TypePath { qself, path, .. }: &TypePath) -> bool {
    let owner = path.segments.iter().nth_back(1);
    qself.is_some() || owner.is_some_and(|of| of.ident.to_string().starts_with(char::is_uppercase))
}

/// `Self::Error` is taken for an error even in the place of a value, as in `Status<Self::Error>`.
fn is_named_as_error(TypePath { path, .. }: &TypePath) -> bool {
    let name = path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
    name.ends_with("Error") || name.ends_with("Err")
}

/// The result type as the probe's signature has it. Each argument that has a `_` becomes `()`, so
/// that it needs no inference. An alias may use any argument as its error, so their lifetimes are
/// elided, and rustc can then tell whether the error holds one.
pub(crate) fn for_signature(result: Type) -> Option<TypePath> {
    let mut result = match result {
        Type::Group(inner) => return for_signature(*inner.elem),
        Type::Paren(inner) => return for_signature(*inner.elem),
        Type::Path(path) => path,
        _ => return None,
    };
    if let PathArguments::AngleBracketed(arguments) =
        &mut result.path.segments.last_mut()?.arguments
    {
        for argument in &mut arguments.args {
            let GenericArgument::Type(inner) = argument else { continue };
            if Words::of(inner.to_token_stream()).inferred {
                *inner = Type::Verbatim(code!(()));
            }
            elide_lifetimes(inner);
        }
    }
    Some(result)
}

/// Replaces each lifetime other than `'static` with `'_`. It leaves a trait's arguments and
/// function types alone, because `'_` means something else there.
fn elide_lifetimes(written: &mut Type) {
    let elide = |lifetime: &mut Lifetime| {
        if lifetime.ident != "static" {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }
    };
    match written {
        Type::Group(inner) => elide_lifetimes(&mut inner.elem),
        Type::Paren(inner) => elide_lifetimes(&mut inner.elem),
        Type::Reference(reference) => {
            reference.lifetime.iter_mut().for_each(elide);
            elide_lifetimes(&mut reference.elem);
        }
        Type::TraitObject(object) => {
            for bound in &mut object.bounds {
                if let TypeParamBound::Lifetime(lifetime) = bound {
                    elide(lifetime);
                }
            }
        }
        Type::Path(path) if !is_associated(path) => {
            let last = path.path.segments.last_mut().map(|last| &mut last.arguments);
            let Some(PathArguments::AngleBracketed(arguments)) = last else { return };
            for argument in &mut arguments.args {
                match argument {
                    GenericArgument::Lifetime(lifetime) => elide(lifetime),
                    GenericArgument::Type(inner) => elide_lifetimes(inner),
                    _ => {}
                }
            }
        }
        _ => {}
    }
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
    use super::*;
    use proc_macro2::{Delimiter, Group};
    use quote::quote;

    /// The type as written, in parentheses, and as a macro's fragment.
    fn forms(written: &str) -> [Type; 3] {
        let tokens: TokenStream = written.parse().unwrap();
        let fragment = Group::new(Delimiter::None, tokens.clone());
        [quote!(#tokens), quote!((#tokens)), quote!(#fragment)]
            .map(|form| syn::parse2(form).unwrap())
    }

    #[test]
    fn only_the_errors_place_decides_whether_it_may_borrow() {
        for (written, expected) in [
            ("Result<u8, &str>", true),
            ("Result<u8, &'static str>", false),
            ("Result<u8, Box<dyn Error + 'a>>", true),
            ("Result<&'a str, Error>", false),
            ("Status<Self::Error>", true),
            ("io::Result<Self::Item>", false),
            ("io::Result<ParseError>", false),
            ("Result<Self::Error, u8>", false),
            ("<BoxFuture<'a, Result<u8, Error>> as Future>::Output", false),
            ("<BoxFuture<'a, Result<u8, &'a str>> as Future>::Output", true),
        ] {
            assert_eq!(forms(written).each_ref().map(error_may_borrow), [expected; 3], "{written}");
        }
    }

    #[test]
    fn the_probe_elides_lifetimes_but_not_those_of_an_associated_type() {
        let dense = |tokens: TokenStream| tokens.to_string().replace([' ', '(', ')'], "");
        for result in forms("Result<Self::Item<'a>, &'a str>") {
            let result = for_signature(result).unwrap().to_token_stream();
            assert_eq!(dense(result), "Result<Self::Item<'a>,&'_str>");
        }
        for error in forms("&'a str") {
            let result = for_signature(syn::parse_quote!(Result<u8, #error>)).unwrap();
            assert_eq!(dense(result.to_token_stream()), "Result<u8,&'_str>");
        }
    }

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

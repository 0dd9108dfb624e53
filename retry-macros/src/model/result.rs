//! The type of one attempt's result, in a form that can be written inside a body.

use crate::tokens::code;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{AssocType, GenericArgument, Lifetime, PathArguments, Type, TypeParamBound, TypePath};

/// `Result<impl Iterator, E>` becomes `Result<_, E>`.
pub(crate) fn nameable(written: &Type) -> TokenStream {
    inferred(written).0.into_token_stream()
}

/// Whether the type can be written inside a body as it is.
pub(crate) fn is_nameable(written: &Type) -> bool {
    !inferred(written).1
}

/// The type with `_` for each `impl Trait`, and whether it then has a `_`.
fn inferred(written: &Type) -> (Type, bool) {
    struct Infer(bool);
    impl VisitMut for Infer {
        fn visit_type_mut(&mut self, part: &mut Type) {
            match part {
                Type::ImplTrait(_) | Type::Infer(_) => {}
                Type::Macro(call) if call.mac.tokens.to_string().contains("impl ") => {}
                _ => return visit_mut::visit_type_mut(self, part),
            }
            (*part, self.0) = (Type::Verbatim(code!(_)), true);
        }
    }
    let (mut written, mut infer) = (written.clone(), Infer(false));
    infer.visit_type_mut(&mut written);
    (written, infer.0)
}

/// The type without its parentheses, or the invisible ones of a macro's fragment.
pub(crate) fn bare(written: &Type) -> &Type {
    match written {
        Type::Group(inner) => bare(&inner.elem),
        Type::Paren(inner) => bare(&inner.elem),
        other => other,
    }
}

/// The last name in a type's path, and its arguments.
pub(crate) fn named(written: &Type) -> Option<(String, Vec<&GenericArgument>)> {
    let Type::Path(path) = bare(written) else { return None };
    let last = path.path.segments.last()?;
    let arguments = match &last.arguments {
        PathArguments::AngleBracketed(arguments) => arguments.args.iter().collect(),
        _ => Vec::new(),
    };
    Some((last.ident.to_string(), arguments))
}

/// Whether the error in this result type is written with a lifetime, as in `Box<dyn Error + 'a>`, or
/// is an associated type, which may hold a lifetime of its `impl`.
pub(crate) fn error_may_borrow(result: &Type) -> bool {
    let is_short = |lifetime: &Lifetime| lifetime.ident != "static";
    match bare(result) {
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
        other if is_associated(other) => true,
        other => named(other).is_some_and(|(name, arguments)| {
            // The first argument, as in `io::Result<T>`, is taken for the value's type and not the
            // error's, unless this is a pointer, or it is a lone `Self::Error`.
            let values = usize::from(!["Box", "Arc", "Rc"].contains(&&*name));
            arguments.iter().enumerate().any(|(index, argument)| match argument {
                GenericArgument::Lifetime(lifetime) => is_short(lifetime),
                GenericArgument::Type(inner) if index >= values => error_may_borrow(inner),
                GenericArgument::Type(only) if arguments.len() == 1 && is_associated(only) => {
                    named(only).is_some_and(|(it, _)| it.ends_with("Error") || it.ends_with("Err"))
                }
                _ => false,
            })
        }),
    }
}

/// The same for a future type, which may be an alias such as `BoxFuture<'a, Result<T, E>>`.
fn future_may_borrow(future: &Type) -> bool {
    match (written_output(future), named(future).and_then(|(_, mut all)| all.pop())) {
        (Some(output), _) => error_may_borrow(&output),
        _ if is_associated(future) => true,
        (_, last) => matches!(last, Some(GenericArgument::Type(it)) if error_may_borrow(it)),
    }
}

/// `Self::Error`, `T::Error` or `<T as Trait>::Error`.
fn is_associated(written: &Type) -> bool {
    let Type::Path(TypePath { qself, path, .. }) = written else { return false };
    let owner = path.segments.iter().nth_back(1);
    qself.is_some() || owner.is_some_and(|of| of.ident.to_string().starts_with(char::is_uppercase))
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
            if inferred(inner).1 {
                *inner = Type::Verbatim(code!(()));
            }
            Elide.visit_type_mut(inner);
        }
    }
    Some(result)
}

/// Replaces each lifetime other than `'static` with `'_`. It leaves a trait's arguments and
/// function types alone, because `'_` means something else there.
struct Elide;

impl VisitMut for Elide {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }
    }

    fn visit_type_mut(&mut self, part: &mut Type) {
        if !matches!(part, Type::FnPtr(_)) && !is_associated(part) {
            visit_mut::visit_type_mut(self, part);
        }
    }

    fn visit_trait_bound_mut(&mut self, _: &mut syn::TraitBound) {}
}

/// Whether this is written as a future, and its output is not plainly something other than a `Result`.
pub(crate) fn may_promise_result(written: &Type) -> bool {
    const PLAIN: [&str; 4] = ["Option", "Self", "String", "Vec"];
    let is_plain = |output: &Type| {
        matches!(bare(output), Type::Tuple(_) | Type::Reference(_))
            || named(output).is_some_and(|(name, _)| {
                name.starts_with(char::is_lowercase) || PLAIN.contains(&&*name)
            })
    };
    let bounds = match bare(written) {
        Type::ImplTrait(it) => &it.bounds,
        Type::TraitObject(it) => &it.bounds,
        other => {
            let Some((name, arguments)) = named(other) else { return false };
            return match (&*name, arguments.last()) {
                ("Box" | "Pin", Some(GenericArgument::Type(inner))) => may_promise_result(inner),
                ("BoxFuture" | "LocalBoxFuture" | "Ready", Some(GenericArgument::Type(output))) => {
                    !is_plain(output)
                }
                _ => name.ends_with("Future") || name.ends_with("Fut"),
            };
        }
    };
    let is_future = |bound: &TypeParamBound| {
        matches!(bound, TypeParamBound::Trait(it)
            if it.path.segments.last().is_some_and(|last| last.ident.to_string().ends_with("Future")))
    };
    bounds.iter().any(is_future) && !written_output(written).is_some_and(|output| is_plain(&output))
}

/// The output of a future type.
pub(crate) fn output_of(future: &Type) -> TokenStream {
    if !inferred(future).1 {
        return code!(<#future as ::core::future::Future>::Output);
    }
    written_output(future).map_or_else(|| code!(_), |output| nameable(&output))
}

/// The first `Output = T` in a future type.
pub(crate) fn written_output(future: &Type) -> Option<Type> {
    struct First(Option<Type>);
    impl VisitMut for First {
        fn visit_assoc_type_mut(&mut self, assigned: &mut AssocType) {
            if assigned.ident == "Output" {
                self.0.get_or_insert_with(|| assigned.ty.clone());
            }
        }
    }
    let mut first = First(None);
    first.visit_type_mut(&mut future.clone());
    first.0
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

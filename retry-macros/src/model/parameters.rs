//! What a function's signature says about the lifetime of its error. Only an error that is `'static` can
//! be looked up among the types that have a class, or be injected by a test.

use super::result::{bare, error_may_borrow, named};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Generics, Ident, Type, TypeParamBound, TypePath, WherePredicate};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ErrorType {
    /// A name without parameters, or the error that an alias such as `io::Result<T>` stands for.
    Named,
    /// It is not written, or may hold a parameter of the `impl`, which the macro cannot see.
    Unknown,
    /// A parameter with the bound `'static`.
    Static,
    /// Such a parameter is the last argument of an alias, which may keep its error in another.
    StaticInAlias,
    /// It has a lifetime, is `Self`, or holds a parameter without that bound.
    MayBorrow,
}

impl ErrorType {
    pub(crate) fn of(result: &Type, generics: &Generics) -> Self {
        if error_may_borrow(result) {
            return Self::MayBorrow;
        }
        let Some((name, arguments)) = named(result) else { return Self::Unknown };
        let error = match arguments[..] {
            [_, .., GenericArgument::Type(error)] => error,
            [GenericArgument::Type(_)] if name == "Result" => return Self::Named,
            [GenericArgument::Type(only)] if is_plain(only, generics) => return Self::Named,
            [] if is_plain(result, generics) => return Self::Named,
            _ => return Self::Unknown,
        };
        let mut names = Names(Vec::new());
        names.visit_type_mut(&mut error.clone());
        let used = generics.type_params().filter(|parameter| names.0.contains(&parameter.ident));
        let used: Vec<_> = used.map(|parameter| &parameter.ident).collect();
        if names.0.iter().any(|name| name == "Self")
            || used.iter().any(|parameter| !is_static(parameter, generics))
        {
            Self::MayBorrow
        } else if used.iter().any(|parameter| is_named(error, parameter)) {
            if name == "Result" { Self::Static } else { Self::StaticInAlias }
        } else if name == "Result" && is_plain(error, generics) {
            Self::Named
        } else {
            Self::Unknown
        }
    }
}

/// Whether a type has no arguments, and is no parameter nor called as one is: `E`, `T1`.
fn is_plain(written: &Type, generics: &Generics) -> bool {
    match bare(written) {
        Type::Reference(reference) => is_plain(&reference.elem, generics),
        Type::Tuple(tuple) => tuple.elems.iter().all(|part| is_plain(part, generics)),
        other => named(other).is_some_and(|(name, arguments)| {
            let is_short = name.len() <= 2 && name.starts_with(char::is_uppercase);
            let is_parameter = name == "Self" || generics.type_params().any(|it| it.ident == name);
            arguments.is_empty() && !is_short && !is_parameter
        }),
    }
}

/// The first name of each path in a type.
struct Names(Vec<Ident>);

impl VisitMut for Names {
    fn visit_type_path_mut(&mut self, part: &mut TypePath) {
        self.0.extend(part.path.segments.first().map(|first| first.ident.clone()));
        visit_mut::visit_type_path_mut(self, part);
    }
}

fn is_named(written: &Type, name: &Ident) -> bool {
    matches!(bare(written), Type::Path(path) if path.path.is_ident(name))
}

fn is_static(name: &Ident, generics: &Generics) -> bool {
    let own = generics.type_params().filter(|it| it.ident == *name).flat_map(|it| &it.bounds);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(it) if is_named(&it.bounded_ty, name) => Some(&it.bounds),
        _ => None,
    });
    own.chain(later.flatten())
        .any(|bound| matches!(bound, TypeParamBound::Lifetime(it) if it.ident == "static"))
}

//! What a function's type parameters say about its error. Only an error that is `'static` can be
//! looked up among the types that have a class.

use super::result::{bare, named};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Generics, Ident, Type, TypeParamBound, TypePath, WherePredicate};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ErrorParameters {
    None,
    /// The error is a parameter with the bound `'static`.
    Static,
    /// The error is `Self`, or holds a parameter without that bound.
    MayBorrow,
}

impl ErrorParameters {
    pub(crate) fn of(result: &Type, generics: &Generics) -> Self {
        let arguments = named(result).map(|(_, arguments)| arguments).unwrap_or_default();
        let [_, .., GenericArgument::Type(error)] = arguments[..] else { return Self::None };
        let mut names = Names(Vec::new());
        names.visit_type_mut(&mut error.clone());
        let used = generics.type_params().filter(|parameter| names.0.contains(&parameter.ident));
        let used: Vec<_> = used.map(|parameter| &parameter.ident).collect();
        if names.0.iter().any(|name| name == "Self")
            || used.iter().any(|parameter| !is_static(parameter, generics))
        {
            Self::MayBorrow
        } else if used.iter().any(|parameter| is_named(error, parameter)) {
            Self::Static
        } else {
            Self::None
        }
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

//! One use of a variable.

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;

/// The name that `#[async_trait]` gives the receiver.
pub(crate) const ASYNC_TRAIT_SELF: &str = "__self";

/// What the expression around a variable does with it.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum Role {
    #[default]
    Value,
    /// It calls this method on it.
    Method(String),
    /// It passes it to `drop`, `Arc::new`, `write!` or the like.
    Argument(String),
    /// It gives it to a `let mut`.
    Mutable,
}

/// The first step from the variable `x` to what has the role.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Reach {
    #[default]
    Itself,
    /// `&x` or `&mut x`
    Borrowed,
    /// `*x`
    Pointee,
    /// `x.lock()`, or another method that only hands out what is inside.
    Lent,
    /// `x.field` or `x[index]`
    Part,
}

#[derive(Clone, Default)]
pub(crate) struct How {
    pub role: Role,
    pub reach: Reach,
    /// Whether it is assigned to, or borrowed mutably.
    pub is_changed: bool,
}

/// Where a use is. The numbers only tell one loop or block from another.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    /// The outermost loop.
    pub looped: Option<usize>,
    /// The innermost `move` block or closure.
    pub moved: Option<usize>,
}

/// One use of a variable, of `a_macro!` or `.a_method`, or of `return`, `await`, `move` or a `SeekFrom`.
pub(crate) struct Use {
    pub word: String,
    pub span: Span,
    /// Its index in the list of all uses.
    pub index: usize,
    pub how: How,
    pub place: Place,
    /// Whether it means a variable that the code declares itself, or a closure or block of its own.
    pub is_inner: bool,
}

impl Use {
    pub(crate) fn method(&self) -> Option<&str> {
        if let Role::Method(name) = &self.how.role { Some(name) } else { None }
    }

    pub(crate) fn callee(&self) -> Option<&str> {
        if let Role::Argument(name) = &self.how.role { Some(name) } else { None }
    }

    /// Whether it changes the variable as a whole, and not a part of it or what it points to.
    pub(crate) fn rebinds(&self) -> bool {
        self.how.is_changed && matches!(self.how.reach, Reach::Itself | Reach::Borrowed)
    }

    /// Whether a `.` follows it, so that it cannot move a reference.
    pub(crate) fn is_dotted(&self) -> bool {
        matches!(self.how.reach, Reach::Lent | Reach::Part)
            || self.how.reach == Reach::Itself && self.method().is_some()
    }
}

/// A variable's name as the user wrote it, without `r#`.
pub(crate) fn word(variable: &Ident) -> String {
    if variable == ASYNC_TRAIT_SELF { "self".into() } else { variable.unraw().to_string() }
}

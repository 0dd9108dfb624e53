//! Judges a variable by its written type: whether a failed attempt leaves it unfit for the next.

use crate::model::result::{bare, named};
use syn::{GenericArgument, Generics, Ident, Pat, PatType, Type, TypeParamBound, WherePredicate};

#[derive(Clone, Default)]
pub(crate) enum Nature {
    #[default]
    Plain,
    /// A reader, a writer, an iterator or a stream that the body can advance, with what it is called.
    /// It is known by a name, because rustc can be asked only about the traits of std and tokio.
    Advances(&'static str),
    /// Any other type that the body can change for good. rustc is asked about it.
    MayAdvance(Box<Type>),
    /// A type that borrows, and so may be an alias of a `&mut`. rustc is asked about it too.
    MayLend(Box<Type>),
    /// A type called `File` or a socket, which has one position however it is shared.
    File(Box<Type>),
    Transaction,
    Sender,
    Receiver,
}

const TRAITS: [(&str, &[&str]); 4] = [
    ("reader", &["Read", "BufRead", "AsyncRead", "AsyncBufRead", "Buf"]),
    ("writer", &["AsyncWrite"]),
    ("iterator", &["Iterator", "DoubleEndedIterator", "ExactSizeIterator", "FusedIterator"]),
    ("stream", &["Stream", "TryStream", "FusedStream"]),
];

impl Nature {
    pub(crate) fn of_argument(PatType { pat, ty, .. }: &PatType, generics: &Generics) -> Self {
        let is_mutable = matches!(&**pat, Pat::Ident(bound) if bound.mutability.is_some());
        // `mut file: File` is an error already, because it is not `Clone`.
        if is_mutable && named(ty).is_some_and(|(name, _)| name.ends_with("File")) {
            return Self::Plain;
        }
        Self::of(ty, generics, false)
    }

    /// `is_lent` says that the body can change a value of this type which outlasts the attempt.
    fn of(written: &Type, generics: &Generics, is_lent: bool) -> Self {
        let by_name = match bare(written) {
            Type::Reference(to) => Some(Self::of(&to.elem, generics, to.mutability.is_some()))
                .filter(|it| !matches!(it, Self::MayLend(_))),
            Type::ImplTrait(it) if is_lent => Self::bounded(it.bounds.iter()),
            Type::TraitObject(it) if is_lent => Self::bounded(it.bounds.iter()),
            other => Self::named(other, generics, is_lent),
        };
        match by_name.unwrap_or_default() {
            // This may be a reference too: reading from a `&mut &[u8]` shortens the caller's slice.
            Self::Plain if is_lent && !is_slot(written) => {
                Self::MayAdvance(Box::new(bare(written).clone()))
            }
            known => known,
        }
    }

    /// A variable without a written type is known only by its name.
    pub(crate) fn called(name: &Ident) -> Self {
        match name.to_string().rsplit('_').next() {
            Some("tx" | "sender") => Self::Sender,
            Some("rx" | "receiver") => Self::Receiver,
            _ => Self::Plain,
        }
    }

    fn named(written: &Type, generics: &Generics, is_lent: bool) -> Option<Self> {
        const ADVANCING: [&str; 7] =
            ["Reader", "Writer", "Iter", "Cursor", "Lines", "Peekable", "Chars"];
        let (name, arguments) = named(written)?;
        let inner = |is_lent| {
            arguments.iter().find_map(|argument| match argument {
                GenericArgument::Type(inner) => Some(Self::of(inner, generics, is_lent)),
                _ => None,
            })
        };
        if let Some(parameter) = generics.type_params().find(|it| it.ident == name) {
            let clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
            let more = clauses.filter_map(|clause| match clause {
                WherePredicate::Type(it) if named(&it.bounded_ty)?.0 == name => Some(&it.bounds),
                _ => None,
            });
            return Self::bounded(parameter.bounds.iter().chain(more.flatten()))
                .filter(|_| is_lent);
        }
        match &*name {
            "TcpStream" | "UnixStream" if is_lent => Some(Self::Advances("socket")),
            "File" | "NamedTempFile" | "TcpStream" | "UnixStream" => {
                Some(Self::File(Box::new(written.clone())))
            }
            // A database's transaction borrows its connection, and a ledger's does not.
            "Transaction" => matches!(arguments.first()?, GenericArgument::Lifetime(_))
                .then_some(Self::Transaction),
            "BoxStream" | "LocalBoxStream" => is_lent.then_some(Self::Advances("stream")),
            "Mutex" | "MutexGuard" | "RefCell" | "RefMut" | "RwLock" | "RwLockWriteGuard" => {
                inner(true)
            }
            // The body can open what is in such a slot anew.
            "Option" if is_lent => inner(true)
                .filter(|it| !matches!(it, Self::MayAdvance(_) | Self::Advances("socket"))),
            "Arc" | "Box" | "Extension" | "Option" | "Pin" | "Rc" | "State" => inner(is_lent),
            "Vec" => inner(false).filter(|inner| matches!(inner, Self::Sender)),
            _ if name.ends_with("Sender") || name.ends_with("Tx") => Some(Self::Sender),
            _ if name.ends_with("Receiver") || name.ends_with("Rx") => Some(Self::Receiver),
            _ if !is_lent => matches!(arguments.first()?, GenericArgument::Lifetime(_))
                .then(|| Self::MayLend(Box::new(written.clone()))),
            _ if ADVANCING.iter().any(|end| name.ends_with(end)) => match inner(true) {
                Some(known @ Self::Advances(_)) => Some(known),
                Some(Self::File(_)) if name.starts_with("Buf") => Some(Self::Advances("file")),
                _ => None,
            },
            _ => None,
        }
    }

    fn bounded<'a>(mut bounds: impl Iterator<Item = &'a TypeParamBound>) -> Option<Self> {
        let known = bounds.find_map(|bound| {
            let TypeParamBound::Trait(bound) = bound else { return None };
            let mut names = bound.path.segments.iter().rev().map(|it| it.ident.to_string());
            let name = names.next()?;
            if name == "Write" && names.next()? == "io" {
                return Some("writer");
            }
            let name = name.trim_end_matches("Ext");
            TRAITS.iter().find(|(_, traits)| traits.contains(&name)).map(|(called, _)| *called)
        });
        known.map(Self::Advances)
    }
}

/// Whether the type is an `Option`, which is no reader itself.
fn is_slot(written: &Type) -> bool {
    named(written).is_some_and(|(name, _)| name == "Option")
}

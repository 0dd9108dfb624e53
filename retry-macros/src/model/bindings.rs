//! Lists the variables that the body starts from, and chooses what a retry does with each.

use crate::model::options::{Key, Options};
use crate::model::result::bare;
use crate::model::shape::Shape;
use crate::parse::suggest;
use crate::tokens::{at, code};
use crate::words::{Role, Words};
use proc_macro2::TokenStream;
use quote::ToTokens;
use std::cell::LazyCell;
use syn::ext::IdentExt;
use syn::{
    Attribute, Error, FnArg, Ident, Pat, PatIdent, ReceiverKind, Result, Signature, Token, Type,
};

/// The name that `#[async_trait]` gives the receiver.
pub(crate) const ASYNC_TRAIT_SELF: &str = "__self";

/// The receiver's name in a body that could move it: `self` cannot be bound anew.
pub(crate) const RENAMED_SELF: &str = "retried_self";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A shared reference or a primitive: each attempt gets a copy.
    Copied,
    /// A mutable reference: each attempt reborrows it.
    Reborrowed,
    /// Anything else: restored from a clone, if it has one.
    Owned,
    /// Named in `keep(..)`.
    Kept,
}

pub(crate) struct Binding {
    /// The name outside the loop.
    pub outer: Ident,
    /// The name in the body.
    pub name: Ident,
    pub mutability: Option<Token![mut]>,
    pub kind: Kind,
    /// The parameter's `cfg` and `allow` attributes.
    pub attributes: Vec<Attribute>,
    /// Whether an option may read it after an attempt, so that it must be restored first.
    pub read_by_hooks: bool,
    /// Whether code outside the body may need the `mut`, so that it stays on the declaration too.
    pub stays_mutable: bool,
}

#[derive(Default)]
pub(crate) struct Bindings {
    pub all: Vec<Binding>,
    /// Whether every variable is `Copy`, so that an attempt can hold it rather than point to it.
    pub all_copied: bool,
    /// Whether the option `context` has the name of one of the variables.
    pub context_shadows: bool,
    /// Statements that make an async `on_retry` borrow mutably what it can, as an attempt does.
    pub lent_to_on_retry: TokenStream,
}

/// A binding where it is declared, with its `mut` open to change.
struct Declared<'a> {
    name: &'a Ident,
    /// `None` for `ref x` and `ref mut x`, where a `mut` is not the variable's.
    mutability: Option<&'a mut Option<Token![mut]>>,
    kind: Kind,
    attributes: &'a [Attribute],
}

impl Bindings {
    /// Lists the function's variables. It also moves each `mut` that only the body needs from the
    /// declaration to the attempt.
    pub(crate) fn take(
        signature: &mut Signature,
        shape: &mut Shape,
        body: &TokenStream,
        options: &Options,
    ) -> Result<Self> {
        let shared_with_prologue =
            matches!(shape, Shape::Future(statements) if statements.len() > 1);
        let receiver = signature.receiver().map(|receiver| Ident::from(receiver.self_token));
        let declared = declared(signature, shape, receiver.as_ref());
        if !options.inherited && !options.keep.is_empty() {
            check_kept(&options.keep, &declared)?;
        }
        let context_shadows = declared.iter().any(|binding| {
            options.context.as_ref().is_some_and(|context| context.unraw() == binding.name.unraw())
        });
        let lent_to_on_retry = lent_to_on_retry(options, &declared);
        let hooks = options.hooks().map(|hook| &hook.value);
        let hooks = LazyCell::new(|| Words::of(code!(#(#hooks;)*)));
        let body = LazyCell::new(|| Words::of(body.clone()));

        let all_copied = !shared_with_prologue
            && options.keep.is_empty()
            && declared.iter().all(|binding| binding.kind == Kind::Copied);

        let mut all = Vec::new();
        for Declared { name, mutability, kind, attributes } in declared {
            let mut immutable = None;
            let mutability = mutability.unwrap_or(&mut immutable);
            // A copy that cannot change needs nothing, so the body is not even parsed for it.
            if kind == Kind::Copied && mutability.is_none() || !body.names(name) {
                continue;
            }
            let written = as_written(name);
            if kind == Kind::Reborrowed && options.has(Key::Hedge) {
                let message = format!(
                    "`hedge` runs two attempts at once, so they cannot both borrow `{written}` mutably; take it by `&`, or retry this function without `hedge`"
                );
                return Err(Error::new(name.span(), message));
            }
            let is_kept = options.keep.iter().any(|kept| kept.unraw() == written.unraw());
            let keeps_itself = kind == Kind::Reborrowed && mutability.is_none();
            let kind = if is_kept && !keeps_itself { Kind::Kept } else { kind };
            let is_restored = kind != Kind::Kept && mutability.is_some();
            if is_restored {
                check_restored(&written, kind, options, &hooks, shared_with_prologue)?;
            }
            let stays_mutable = mutability.is_some()
                && (shared_with_prologue
                    || is_restored
                        && kind != Kind::Owned
                        && name != "self"
                        && hooks.names(&written));
            let mut binding = Binding {
                stays_mutable,
                outer: name.clone(),
                name: name.clone(),
                mutability: *mutability,
                kind,
                attributes: attributes
                    .iter()
                    .filter(|attribute| is_forwarded(attribute))
                    .cloned()
                    .collect(),
                read_by_hooks: options.has(Key::Fallback) || hooks.names(&written),
            };
            if name == "self"
                && needs_renaming(&binding, &body)
                && !body.formats("self")
                && !hooks.formats("self")
            {
                binding.name = Ident::new(RENAMED_SELF, name.span());
            }
            if binding.name == "self" {
                if kind == Kind::Owned {
                    mutability.get_or_insert(Token![mut](at(name)));
                }
            } else if kind != Kind::Kept && !stays_mutable {
                *mutability = None;
            }
            all.push(binding);
        }
        Ok(Self { all, all_copied, context_shadows, lent_to_on_retry })
    }

    /// The receiver's binding, if the body has another name for it.
    pub(crate) fn renamed_self(&self) -> Option<&Binding> {
        self.all.iter().find(|binding| binding.name != binding.outer)
    }
}

/// Refuses options that would miss what the body does to `name`, a `mut` variable that each attempt
/// gets anew.
fn check_restored(
    name: &Ident,
    kind: Kind,
    options: &Options,
    hooks: &Words,
    in_prologue: bool,
) -> Result<()> {
    // `#[async_trait]` declares `&mut self` as `mut`, but changes made through it stay.
    if let Some(progress) = options.get(Key::Progress)
        && (name != "self" || kind == Kind::Owned)
        && Words::of(progress.value.to_token_stream()).names(name)
    {
        let message = format!(
            "`{name}` is restored for each attempt, so `progress` would never see it change; add `keep({name})`"
        );
        return Err(Error::new_spanned(&progress.value, message));
    }
    // An option may change these variables, and later attempts then start from the new value.
    if kind == Kind::Owned || in_prologue || name == "self" {
        return Ok(());
    }
    let changed = hooks
        .outer(&name.unraw().to_string())
        .find(|it| it.role == Role::Changed)
        .map(|it| it.span);
    changed.map_or(Ok(()), |span| {
        let message = format!(
            "`{name}` is restored for each attempt, so an option cannot change it; add `keep({name})`"
        );
        Err(Error::new(span, message))
    })
}

/// Statements that make `on_retry` borrow mutably the variables that it names, where it can. With a
/// shared borrow, the call's future would be `Send` only if the variable were `Sync`.
fn lent_to_on_retry(options: &Options, declared: &[Declared<'_>]) -> TokenStream {
    let Some(on_retry) = options.get(Key::OnRetry) else { return TokenStream::new() };
    let words = Words::of(on_retry.value.to_token_stream());
    let borrows = declared.iter().filter_map(|Declared { name, mutability, kind, attributes }| {
        let name = as_written(name);
        let attributes = attributes.iter().filter(|attribute| is_forwarded(attribute));
        let place = match kind {
            _ if !words.names(&name) => return None,
            Kind::Reborrowed => code!(*#name),
            Kind::Owned if mutability.as_ref().is_some_and(|token| token.is_some()) => code!(#name),
            _ => return None,
        };
        Some(code!(#(#attributes)* let _ = &mut #place;))
    });
    borrows.collect()
}

/// `self` is left alone where it can be: it reads better in rustc's messages.
fn needs_renaming(receiver: &Binding, body: &Words) -> bool {
    match receiver.kind {
        Kind::Owned => true,
        Kind::Reborrowed => body.outer("self").any(|it| it.role != Role::Part) || body.has("move"),
        Kind::Copied => receiver.mutability.is_some(),
        Kind::Kept => false,
    }
}

fn as_written(name: &Ident) -> Ident {
    if name == ASYNC_TRAIT_SELF { Ident::new("self", name.span()) } else { name.clone() }
}

fn is_forwarded(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg") || attribute.path().is_ident("allow")
}

fn declared<'a>(
    signature: &'a mut Signature,
    shape: &'a mut Shape,
    receiver: Option<&'a Ident>,
) -> Vec<Declared<'a>> {
    let mut all = Vec::new();
    for input in &mut signature.inputs {
        match input {
            FnArg::Typed(typed) => {
                collect(&mut typed.pat, kind_of(&typed.ty), &typed.attrs, &mut all);
            }
            FnArg::Receiver(declared) => {
                let kind = match &declared.kind {
                    ReceiverKind::Reference(_, _, mutability) => reference(mutability.is_some()),
                    ReceiverKind::Typed(_, written) => kind_of(written),
                    _ => Kind::Owned,
                };
                let (mutability, attributes) = (Some(&mut declared.mutability), &declared.attrs);
                all.extend(receiver.map(|name| Declared { name, mutability, kind, attributes }));
            }
        }
    }
    let rebinds_parameters = matches!(shape, Shape::AsyncTrait(_));
    for local in shape.locals() {
        let mut bound = Vec::new();
        collect(&mut local.pat, Kind::Owned, &local.attrs, &mut bound);
        for mut binding in bound {
            let written = as_written(binding.name);
            if let Some(index) = all.iter().position(|earlier| *earlier.name == written) {
                let shadowed = all.remove(index);
                if rebinds_parameters {
                    binding.kind = shadowed.kind;
                }
            }
            all.push(binding);
        }
    }
    all
}

/// `kind` is that of the whole pattern; its parts count as owned.
fn collect<'a>(
    pattern: &'a mut Pat,
    kind: Kind,
    attributes: &'a [Attribute],
    all: &mut Vec<Declared<'a>>,
) {
    let parts: Vec<&mut Pat> = match pattern {
        Pat::Ident(PatIdent { by_ref, ident: name, mutability, subpat, .. }) => {
            let (kind, mutability) = match by_ref {
                Some(_) => (reference(mutability.is_some()), None),
                None => (kind, Some(mutability)),
            };
            all.push(Declared { name, mutability, kind, attributes });
            subpat.iter_mut().map(|(_, part)| &mut **part).collect()
        }
        Pat::Type(typed) => return collect(&mut typed.pat, kind_of(&typed.ty), attributes, all),
        Pat::Paren(inner) => {
            // Once `&(mut x)` has lost its `mut`, `unused_parens` must not blame the user.
            inner.paren_token = syn::token::Paren(at(&inner.pat));
            vec![&mut inner.pat]
        }
        Pat::Reference(inner) => vec![&mut inner.pat],
        Pat::Or(choice) => choice.cases.iter_mut().take(1).collect(),
        Pat::Slice(slice) => slice.elems.iter_mut().collect(),
        Pat::Tuple(tuple) => tuple.elems.iter_mut().collect(),
        Pat::TupleStruct(tuple) => tuple.elems.iter_mut().collect(),
        Pat::Struct(record) => record.fields.iter_mut().map(|field| &mut *field.pat).collect(),
        _ => return,
    };
    for part in parts {
        collect(part, Kind::Owned, attributes, all);
    }
}

fn reference(mutable: bool) -> Kind {
    if mutable { Kind::Reborrowed } else { Kind::Copied }
}

fn kind_of(written: &Type) -> Kind {
    const PRIMITIVES: [&str; 16] = [
        "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16",
        "u32", "u64", "u128", "usize",
    ];
    let is_primitive = |name: &Ident| PRIMITIVES.contains(&&*name.to_string());
    match bare(written) {
        Type::Reference(written) => reference(written.mutability.is_some()),
        Type::Path(written) if written.path.get_ident().is_some_and(is_primitive) => Kind::Copied,
        _ => Kind::Owned,
    }
}

fn check_kept(keep: &[Ident], declared: &[Declared<'_>]) -> Result<()> {
    let names: Vec<String> =
        declared.iter().map(|binding| as_written(binding.name).unraw().to_string()).collect();
    let Some(unknown) = keep.iter().find(|kept| !names.contains(&kept.unraw().to_string())) else {
        return Ok(());
    };
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let advice = if names.is_empty() {
        "remove it".to_owned()
    } else {
        suggest::advice(&unknown.to_string(), &names)
    };
    Err(Error::new(
        unknown.span(),
        format!("`{unknown}` is not an argument of this function; {advice}"),
    ))
}

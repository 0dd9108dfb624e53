//! Lists the variables that the body starts from, and chooses what a retry does with each.

use crate::model::nature::Nature;
use crate::model::options::{Key, Options};
use crate::model::result::bare;
use crate::model::shape::Shape;
use crate::parse::suggest;
use crate::tokens::{at, code};
use crate::words::{ASYNC_TRAIT_SELF, Words, word};
use proc_macro2::TokenStream;
use quote::ToTokens;
use std::cell::OnceCell;
use syn::{
    Attribute, Error, FnArg, Generics, Ident, Meta, Pat, PatIdent, ReceiverKind, Result, Signature,
    Token, Type,
};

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
    /// The kind that it would have without `keep`.
    pub by_type: Kind,
    pub nature: Nature,
    /// The parameter's `cfg` and `allow` attributes.
    pub attributes: Vec<Attribute>,
    /// Whether an option may read it after an attempt, so that it must be restored first.
    pub read_by_hooks: bool,
    /// Whether code outside the body may need the `mut`, so that it stays on the declaration too.
    pub stays_mutable: bool,
}

impl Binding {
    /// Statements that bind the name in the body to `value`. It `is_excused` if other code may be
    /// the one that needs the `mut`.
    pub(crate) fn bound(&self, value: &TokenStream, is_excused: bool) -> TokenStream {
        let Self { name, mutability, attributes, .. } = self;
        let excuse = self.excuse().filter(|_| is_excused);
        code!(#(#attributes)* let #mutability #name = #value; #excuse)
    }

    /// A borrow that keeps `unused_mut` quiet. An `allow` would clash with a user's `forbid`.
    pub(crate) fn excuse(&self) -> Option<TokenStream> {
        let Self { name, mutability, attributes, .. } = self;
        mutability.map(|_| code!(#(#attributes)* let _ = &mut #name;))
    }
}

#[derive(Default)]
pub(crate) struct Bindings {
    pub all: Vec<Binding>,
    /// Whether every variable is `Copy`, so that an attempt can hold it rather than point to it.
    pub all_copied: bool,
    /// What the body and the options do with them. Both are empty if there is no binding.
    pub body: Words,
    pub hooks: Words,
    /// Statements that make an async `on_retry` borrow mutably what it can, as an attempt does.
    pub lent_to_on_retry: TokenStream,
}

/// A binding where it is declared, with its `mut` open to change.
struct Declared<'a> {
    name: &'a Ident,
    /// `None` for `ref x` and `ref mut x`, where a `mut` is not the variable's.
    mutability: Option<&'a mut Option<Token![mut]>>,
    kind: Kind,
    nature: Nature,
    attributes: Vec<Attribute>,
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
        // Below an attribute that wraps the body, the `mut` of such a method's argument is out of sight.
        let hides_mut = matches!(shape, Shape::Future(_))
            && signature.generics.lifetimes().any(|it| it.lifetime.ident == "async_trait");
        let declared = declared(signature, shape, receiver.as_ref());
        check_names(options, &declared)?;
        let lent_to_on_retry = lent_to_on_retry(options, &declared);
        let (statements, parsed) = (body, OnceCell::new());
        let parse = || {
            let hooks = options.hooks().map(|hook| &hook.value);
            (Words::of(statements.clone()), Words::of(code!(#(#hooks;)*)))
        };

        let all_copied = !shared_with_prologue
            && options.keep.is_empty()
            && declared.iter().all(|binding| binding.kind == Kind::Copied);

        let mut all = Vec::new();
        for Declared { name, mutability, kind: by_type, nature, attributes } in declared {
            let mut immutable = None;
            let mutability = mutability.unwrap_or(&mut immutable);
            let is_kept = Options::lists(&options.keep, name);
            // A copy that cannot change needs nothing, so the body is not even parsed for it.
            let is_fixed = by_type == Kind::Copied && mutability.is_none() && !hides_mut;
            if is_fixed && !is_kept && matches!(nature, Nature::Plain | Nature::Sender) {
                continue;
            }
            let (body, hooks) = parsed.get_or_init(parse);
            if !body.names(name) {
                continue;
            }
            let written = as_written(name);
            if by_type == Kind::Reborrowed && options.has(Key::Hedge) {
                let message = format!(
                    "`hedge` runs two attempts at once, so they cannot both borrow `{written}` mutably; take it by `&`, or retry this function without `hedge`"
                );
                return Err(Error::new(name.span(), message));
            }
            let keeps_itself = by_type == Kind::Reborrowed && mutability.is_none();
            // After its only attempt, nothing but an option needs an argument.
            let is_kept =
                is_kept || options.is_once && by_type == Kind::Owned && !hooks.names(&written);
            let kind = if is_kept && !keeps_itself { Kind::Kept } else { by_type };
            let is_restored = kind != Kind::Kept && mutability.is_some();
            if is_restored {
                check_restored(&written, kind, options, hooks, shared_with_prologue)?;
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
                by_type,
                nature,
                attributes,
                read_by_hooks: options.has(Key::Fallback) || hooks.names(&written),
            };
            if name == "self"
                && needs_renaming(&binding, body)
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
        let (body, hooks) = parsed.into_inner().unwrap_or_default();
        Ok(Self { all, all_copied, body, hooks, lent_to_on_retry })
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
    let changed = hooks.outer(&word(name)).find(|it| it.rebinds()).map(|it| it.span);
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
    let borrows =
        declared.iter().filter_map(|Declared { name, mutability, kind, attributes, .. }| {
            let name = as_written(name);
            let place = match kind {
                _ if !words.names(&name) => return None,
                Kind::Reborrowed => code!(*#name),
                Kind::Owned if mutability.as_ref().is_some_and(|token| token.is_some()) => {
                    code!(#name)
                }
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
        Kind::Reborrowed => body.outer("self").any(|it| !it.is_dotted()) || body.has("move"),
        Kind::Copied => receiver.mutability.is_some(),
        Kind::Kept => false,
    }
}

fn as_written(name: &Ident) -> Ident {
    if name == ASYNC_TRAIT_SELF { Ident::new("self", name.span()) } else { name.clone() }
}

/// The attributes that each copy of a variable needs too. Nobody can say which copy will meet an
/// `expect`, so that becomes an `allow`.
fn forwarded(attributes: &mut [Attribute]) -> Vec<Attribute> {
    for attribute in &mut *attributes {
        if let Meta::List(list) = &mut attribute.meta
            && list.path.is_ident("expect")
        {
            list.path = Ident::new("allow", at(&list.path)).into();
        }
    }
    let is_needed = |it: &&Attribute| it.path().is_ident("cfg") || it.path().is_ident("allow");
    attributes.iter().filter(is_needed).cloned().collect()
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
                let nature = Nature::of_argument(typed, &signature.generics);
                let attributes = forwarded(&mut typed.attrs);
                collect(&mut typed.pat, kind_of(&typed.ty), Some(nature), &attributes, &mut all);
            }
            FnArg::Receiver(declared) => {
                let kind = match &declared.kind {
                    ReceiverKind::Reference(_, _, mutability) => reference(mutability.is_some()),
                    ReceiverKind::Typed(_, written) => kind_of(written),
                    _ => Kind::Owned,
                };
                let (mutability, attributes) =
                    (Some(&mut declared.mutability), forwarded(&mut declared.attrs));
                let nature = Nature::Plain;
                all.extend(receiver.map(|name| Declared {
                    name,
                    mutability,
                    kind,
                    nature,
                    attributes,
                }));
            }
        }
    }
    let rebinds_parameters = matches!(shape, Shape::AsyncTrait(_));
    for local in shape.locals() {
        let mut bound = Vec::new();
        collect(&mut local.pat, Kind::Owned, None, &forwarded(&mut local.attrs), &mut bound);
        for mut binding in bound {
            let written = as_written(binding.name);
            if let Some(index) = all.iter().position(|earlier| *earlier.name == written) {
                let shadowed = all.remove(index);
                if rebinds_parameters {
                    (binding.kind, binding.nature) = (shadowed.kind, shadowed.nature);
                }
            }
            all.push(binding);
        }
    }
    all
}

/// `kind` is that of the whole pattern; its parts count as owned. `nature` is that of its written type.
fn collect<'a>(
    pattern: &'a mut Pat,
    kind: Kind,
    mut nature: Option<Nature>,
    attributes: &[Attribute],
    all: &mut Vec<Declared<'a>>,
) {
    let parts: Vec<&mut Pat> = match pattern {
        Pat::Ident(PatIdent { by_ref, ident: name, mutability, subpat, .. }) => {
            let (kind, mutability) = match by_ref {
                Some(_) => (reference(mutability.is_some()), None),
                None => (kind, Some(mutability)),
            };
            let nature = nature.take().unwrap_or_else(|| Nature::called(name));
            all.push(Declared { name, mutability, kind, nature, attributes: attributes.to_vec() });
            subpat.iter_mut().map(|(_, part)| &mut **part).collect()
        }
        Pat::Type(typed) => {
            let nature = Nature::of_argument(typed, &Generics::default());
            return collect(&mut typed.pat, kind_of(&typed.ty), Some(nature), attributes, all);
        }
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
    // The one part of `State(sender)` is what the type holds.
    let nature = nature.filter(|_| parts.len() == 1);
    for part in parts {
        collect(part, Kind::Owned, nature.clone(), attributes, all);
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

/// Refuses an option that names a variable wrongly.
fn check_names(options: &Options, declared: &[Declared<'_>]) -> Result<()> {
    let find = |name: &Ident| declared.iter().find(|binding| word(binding.name) == word(name));
    if let Some(context) = options.context.as_ref().filter(|name| find(name).is_some()) {
        let message = format!(
            "the context would hide the variable `{context}` from the body; give it another name, as in `context = retry`"
        );
        return Err(Error::new(context.span(), message));
    }
    let is_lent =
        |it: &Declared<'_>| it.kind == Kind::Reborrowed && !matches!(it.mutability, Some(Some(_)));
    if let Some(name) = options.restore.iter().find(|name| find(name).is_some_and(is_lent)) {
        let message = format!(
            "what is done through a `&mut` cannot be undone; remove `restore({name})`, and reset `{name}` at the start of the body"
        );
        return Err(Error::new(name.span(), message));
    }
    let Some(unknown) = options.listed().find(|name| !options.inherited && find(name).is_none())
    else {
        return Ok(());
    };
    let names: Vec<String> = declared.iter().map(|binding| word(binding.name)).collect();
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

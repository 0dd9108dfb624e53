//! `#[derive(Classify)]`.
//!
//! ```text
//! #[classify(transient)]                      match self {
//! enum E {
//!     #[classify(permanent)] Bad,                 Self::Bad { .. } => Permanent,
//!     #[classify(transparent)] Db(DbError),       Self::Db { 0: field, .. } => field.classify(),
//!     Other(anyhow::Error),                       Self::Other { 0: field } => the class inside,
//!     Down,                                       Self::Down {} => Transient,
//! }                                           }
//! ```

use crate::parse::attribute::crate_path;
use crate::parse::suggest;
use crate::tokens::{Runtime, at, code};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::ext::IdentExt;
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, Fields, GenericArgument, Generics, Ident, Path,
    PathArguments, Result, Token, Type, parse_quote,
};

const RULES: [&str; 8] = [
    "transient",
    "overloaded",
    "throttled",
    "permanent",
    "transparent",
    "with",
    "by",
    "retry_after",
];

#[derive(Clone)]
enum Rule {
    /// The name of an `ErrorClass` variant.
    Class(&'static str),
    Transparent,
    /// A function of one field.
    With(Box<Expr>),
    /// A function of the whole value.
    By(Box<Expr>),
    RetryAfter,
}

#[derive(Clone)]
struct Stated {
    rule: Rule,
    word: Ident,
}

/// After an error the impl is still emitted, so that uses of the type do not fail as well.
pub(crate) fn classify(input: &DeriveInput) -> TokenStream {
    let mut path = None;
    let mut generics = input.generics.clone();
    let arms = stated(&input.attrs, Some(&mut path))
        .and_then(|stated| arms(input, stated, Runtime(path.as_ref()), &mut generics));
    let body = arms.map_or_else(Error::into_compile_error, |arms| code!(match *self { #arms }));
    let (runtime, name) = (Runtime(path.as_ref()), &input.ident);
    let (classify, class) = (runtime.public("Classify"), runtime.public("ErrorClass"));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    // Puts the type on the runtime's list, through which it is found behind a `dyn Error`.
    // `Owned` lets a test inject it.
    let registration = input.generics.params.is_empty().then(|| {
        code! {
            #runtime::submit!(#runtime::Registered::new::<#name>(|__link| {
                #runtime::probe(&::core::marker::PhantomData::<#name>).retry_downcast(__link)
            }).converting(|__error| {
                #runtime::probe(&::core::marker::PhantomData::<#name>).retry_timed_out(__error)
            }));
            impl #runtime::Owned for #name {}
        }
    });
    code! {
        #registration

        #[automatically_derived]
        impl #parameters #classify for #name #arguments #bounds {
            fn classify(&self) -> #class {
                #body
            }
        }
    }
}

fn arms(
    input: &DeriveInput,
    outer: Option<Stated>,
    runtime: Runtime<'_>,
    generics: &mut Generics,
) -> Result<TokenStream> {
    let is_enum = matches!(input.data, Data::Enum(_));
    let mut case = Case { runtime, generics, owner: &input.ident, is_enum, default: outer };
    match &input.data {
        Data::Struct(data) => case.arm(&code!(Self), &input.ident, None, &data.fields),
        Data::Enum(data) => {
            let arms = data.variants.iter().map(|variant| {
                let name = &variant.ident;
                case.arm(&code!(Self::#name), name, stated(&variant.attrs, None)?, &variant.fields)
            });
            arms.collect()
        }
        Data::Union(data) => Err(Error::new(
            data.union_token.span,
            "`Classify` cannot be derived for a union; implement it by hand",
        )),
    }
}

/// The rule that `attributes` state, if any. A second rule is an error. `crate = ..` is allowed
/// only on the type itself, for which the caller passes `path` to receive it.
fn stated(attributes: &[Attribute], mut path: Option<&mut Option<Path>>) -> Result<Option<Stated>> {
    let mut found = None;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("classify")) {
        if !attribute.meta.require_list().is_ok_and(|list| !list.tokens.is_empty()) {
            return Err(Error::new_spanned(
                attribute,
                "name a class, as in `#[classify(permanent)]`",
            ));
        }
        attribute.parse_nested_meta(|meta| {
            let word = meta.path.require_ident()?.clone();
            let rule = match (word.unraw().to_string().as_str(), &mut path) {
                ("crate", Some(path)) => {
                    **path = Some(crate_path(meta.value()?)?);
                    return Ok(());
                }
                ("transient", _) => Rule::Class("Transient"),
                ("overloaded", _) => Rule::Class("Overloaded"),
                ("throttled", _) => Rule::Class("Throttled"),
                ("permanent", _) => Rule::Class("Permanent"),
                ("transparent", _) => Rule::Transparent,
                ("retry_after", _) => Rule::RetryAfter,
                ("with", _) if meta.input.peek(Token![=]) => Rule::With(meta.value()?.parse()?),
                ("with", _) => {
                    return Err(meta.error("name a function, as in `with = classify::io`"));
                }
                ("by", _) if meta.input.peek(Token![=]) => Rule::By(meta.value()?.parse()?),
                ("by", _) => return Err(meta.error("name a function, as in `by = Self::class`")),
                (other, _) => {
                    return Err(meta.error(format!(
                        "unknown rule `{other}`; {}",
                        suggest::advice(other, &RULES)
                    )));
                }
            };
            match found.replace(Stated { rule, word: word.clone() }) {
                Some(first) => Err(conflict(&first.word, &word)),
                None => Ok(()),
            }
        })?;
    }
    Ok(found)
}

fn conflict(first: &Ident, second: &Ident) -> Error {
    Error::new(
        second.span(),
        format!("`{first}` already gives the class; remove one of the two rules"),
    )
}

/// Writes the arm for a struct or for one variant.
struct Case<'a> {
    runtime: Runtime<'a>,
    generics: &'a mut Generics,
    owner: &'a Ident,
    is_enum: bool,
    default: Option<Stated>,
}

impl Case<'_> {
    fn arm(
        &mut self,
        path: &TokenStream,
        name: &Ident,
        mut chosen: Option<Stated>,
        fields: &Fields,
    ) -> Result<TokenStream> {
        let mut named_field = None;
        for (field, member) in fields.iter().zip(fields.members()) {
            let Some(stated) = stated(&field.attrs, None)? else { continue };
            if let Some(first) = chosen {
                return Err(conflict(&first.word, &stated.word));
            }
            (chosen, named_field) = (Some(stated), Some((field, member)));
        }
        let is_default = chosen.is_none();
        let Some(Stated { rule, word }) = chosen.or_else(|| self.default.clone()) else {
            let message = format!(
                "`{name}` has no class; give it `#[classify(transient)]` or `#[classify(permanent)]`, or put one of those on an enum as its default"
            );
            return Err(Error::new(name.span(), message));
        };
        if self.is_enum && is_default && matches!(rule, Rule::Class("Transient")) {
            return Ok(self.looking_inside(path, fields));
        }
        if let Rule::Class(class) = rule {
            let classes = self.runtime.public("ErrorClass");
            let class = Ident::new(class, Span::mixed_site());
            return Ok(code!(#path { .. } => #classes::#class,));
        }
        if let Rule::By(function) = rule {
            if named_field.is_some() {
                let message = "`by` reads the whole value; for a field, write `with`";
                return Err(Error::new(word.span(), message));
            }
            let class = self.runtime.call(&function, &function.to_token_stream(), "__whole");
            return Ok(code!(ref __whole @ #path { .. } => #class,));
        }
        let only_field = fields.iter().zip(fields.members()).next().filter(|_| fields.len() == 1);
        let Some((field, member)) = named_field.or(only_field) else {
            let message = format!(
                "`{word}` reads one field, but `{name}` has {}; put the rule on a field{}",
                fields.len(),
                if word == "with" {
                    ", or write `by` for a function of the whole value"
                } else {
                    ""
                }
            );
            return Err(Error::new(word.span(), message));
        };
        let span = at(&field.ty);
        let (root, runtime) = (self.runtime.root(span), self.runtime.at(span));
        let class = match rule {
            Rule::With(function) => {
                self.runtime.call(&function, &function.to_token_stream(), "__field")
            }
            Rule::RetryAfter => quote_spanned!(span=> #runtime::Hint::class(__field)),
            _ => {
                let inner = pointee(&field.ty);
                self.require_classify(inner);
                quote_spanned!(span=> <#inner as #root::Classify>::classify(__field))
            }
        };
        Ok(code!(#path { #member: ref __field, .. } => #class,))
    }

    /// The arm of a variant that is transient unless something in it has a class.
    fn looking_inside(&self, path: &TokenStream, fields: &Fields) -> TokenStream {
        let runtime = self.runtime;
        let (members, names): (Vec<_>, Vec<_>) = (fields.members().enumerate())
            .map(|(index, member)| {
                (member, format_ident!("__field{index}", span = Span::mixed_site()))
            })
            .unzip();
        let probes = fields.iter().map(|field| {
            let written = field.ty.to_token_stream();
            let borrows =
                self.generics.lifetimes().any(|of| contains(&written, &of.lifetime.ident))
                    || self.generics.type_params().any(|of| contains(&written, &of.ident));
            if borrows { code!(retry_borrowed_field_class) } else { code!(retry_field_class) }
        });
        code! {
            #[allow(deprecated)]
            #path { #(#members: ref #names),* } => #runtime::variant_class(
                #runtime::probe(self).retry_source(),
                &[#(#runtime::probe(#names).#probes()),*],
            ),
        }
    }

    /// Adds a `Classify` bound for a generic field's type. A type that mentions the derived type
    /// itself gets none, because that bound would be circular.
    fn require_classify(&mut self, field: &Type) {
        let tokens = field.to_token_stream();
        let is_generic =
            self.generics.type_params().any(|parameter| contains(&tokens, &parameter.ident));
        if is_generic && !contains(&tokens, self.owner) {
            let classify = self.runtime.public("Classify");
            self.generics.make_where_clause().predicates.push(parse_quote!(#field: #classify));
        }
    }
}

fn contains(tokens: &TokenStream, word: &Ident) -> bool {
    tokens.clone().into_iter().any(|token| match token {
        TokenTree::Ident(found) => found == *word,
        TokenTree::Group(inner) => contains(&inner.stream(), word),
        _ => false,
    })
}

/// `T` for `Box<T>`, `Arc<T>`, `Rc<T>` and `&T`.
fn pointee(written: &Type) -> &Type {
    match written {
        Type::Reference(reference) => pointee(&reference.elem),
        Type::Group(inner) => pointee(&inner.elem),
        Type::Path(path) => {
            if let Some(last) = path.path.segments.last()
                && ["Box", "Arc", "Rc"].iter().any(|pointer| last.ident == pointer)
                && let PathArguments::AngleBracketed(arguments) = &last.arguments
                && let Some(GenericArgument::Type(inner)) = arguments.args.first()
            {
                return pointee(inner);
            }
            written
        }
        _ => written,
    }
}

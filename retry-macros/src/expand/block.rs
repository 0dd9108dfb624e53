//! An attribute on an `impl` block.
//!
//! ```text
//! #[fixed_delay_retry(4, "10s")]      const RETRY_ID_POLICY: RetryPolicy = fixed_delay(4, "10s");
//! impl Client {                       impl Client {
//!     async fn get(&self) { .. }          #[inherit(RETRY_ID, Fixed, 4, "10s")]
//!                                         async fn get(&self) { .. }
//!     #[no_retry]                         #[no_retry]
//!                                         #[inherit(RETRY_ID, Fixed, 4, "10s")]
//!     async fn close(&self) { .. }        async fn close(&self) { .. }
//! }                                   }
//! ```
//!
//! A macro cannot resolve names, so it cannot tell whether a method has a retry attribute of its
//! own. Instead it adds a mark, `#[inherit(..)]`, below every attribute that could be one. A
//! method's own retry attribute is then expanded first, and removes the mark. The constants are
//! declared once, outside the block, so that a bad value gives one error and not one for each
//! method.

use crate::expand::plan::{Constants, Plan, Runs};
use crate::expand::{checks, function, mockall, no_retry};
use crate::model::attribute::{Attribute, Strategy};
use crate::model::options::Key;
use crate::model::shape::Shape;
use crate::parse;
use crate::parse::block::{Block, Member};
use crate::parse::function::Function;
use crate::tokens::{Runtime, code};
use crate::words::Words;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident};
use std::cell::LazyCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use syn::parse::{ParseStream, Parser};
use syn::{Error, Ident, Result, Signature, Token, parse_quote};

/// Attributes that are known not to be retry attributes. The mark may go above them, so that the
/// span of `instrument` covers the whole call.
const NOT_OURS: [&str; 9] =
    ["allow", "cfg", "cold", "deprecated", "doc", "expect", "inline", "instrument", "must_use"];

pub(crate) fn rewrite(
    strategy: Strategy,
    arguments: &TokenStream,
    mut block: Block,
) -> Result<TokenStream> {
    if let Some(refusal) = mockall::below(&mut block) {
        return Ok(refusal);
    }
    let attribute = parse::attribute::parse(strategy, arguments.clone())?;
    let runtime = Runtime(attribute.options.krate.as_ref());

    let mut hasher = DefaultHasher::new();
    (arguments.to_string(), block.to_token_stream().to_string()).hash(&mut hasher);
    let prefix = format_ident!("RETRY_{:X}", hasher.finish());
    let mut constants = Constants::named(prefix.clone());
    let generics = &block.empty.generics;
    let signature: Signature = parse_quote!(fn block #generics ());
    Plan::new(&attribute, Some(&signature), Runs::Later, runtime, &mut constants)?;

    let (start, strategy) = (block.empty.impl_token.span, format_ident!("{strategy:?}"));
    check_macros(&block)?;
    no_retry::check(&mut block, runtime)?;
    let methods = retried(&mut block);
    check(&attribute, &methods, start)?;
    for method in methods {
        let unknown = method
            .attributes
            .iter()
            .rposition(|written| !NOT_OURS.iter().any(|name| is_named(written, name)));
        let mark = parse_quote!(#[#runtime::inherit(#prefix, #strategy, #arguments)]);
        method.attributes.insert(unknown.map_or(0, |index| index + 1), mark);
    }
    let (constants, import) = (constants.items, import(&block, runtime));
    let checks = checks::beside_block(&attribute.options);
    Ok(code!(#constants #checks #import #block))
}

/// The methods that the block's attribute applies to, unless they have their own.
pub(crate) fn retried(block: &mut Block) -> Vec<&mut Function> {
    block
        .functions()
        .filter(|it| Shape::promises_result(&it.signature) || Shape::is_future(it))
        .collect()
}

fn check(attribute: &Attribute, methods: &[&mut Function], block: Span) -> Result<()> {
    if methods.is_empty() {
        let message = "this block has no async method to retry; put the attribute on each plain `fn` that should be retried";
        return Err(Error::new(block, message));
    }
    let (inputs, bodies) =
        (methods.iter().map(|it| &it.signature.inputs), methods.iter().map(|it| &it.statements));
    let words = LazyCell::new(|| Words::of(code!(#(#inputs, { #bodies })*)));
    match attribute.options.listed().find(|kept| !words.names(kept)) {
        Some(kept) => {
            let message = format!("no method of this block has an argument `{kept}`; remove it");
            Err(Error::new(kept.span(), message))
        }
        None => Ok(()),
    }
}

/// Refuses a macro call among the methods: it is expanded later, so the attribute cannot mark them.
fn check_macros(block: &Block) -> Result<()> {
    let is_exempt =
        |written: &syn::Attribute| written.to_token_stream().to_string().contains("no_retry");
    block.members.iter().try_for_each(|member| match member {
        Member::Macro(call) if !call.attrs.iter().any(is_exempt) => Err(Error::new_spanned(
            &call.mac.path,
            "the block's attribute cannot reach the methods that this macro writes; mark the call `#[no_retry]`, and have the macro put an attribute on each method that should be retried",
        )),
        _ => Ok(()),
    })
}

/// Makes `#[no_retry]` work without an import. It uses a glob import, because the user's own import
/// takes precedence over a glob and so is not reported as unused.
pub(crate) fn import(block: &Block, runtime: Runtime<'_>) -> Option<TokenStream> {
    let is_used = block.to_token_stream().to_string().contains("no_retry");
    is_used.then(|| code!(use #runtime::in_block::*;))
}

pub(crate) fn is_named(attribute: &syn::Attribute, name: &str) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == name)
}

/// Takes the block's mark off a method that has an attribute of its own.
pub(crate) fn unmarked(mut method: Function) -> Function {
    method.attributes.retain(|written| !is_mark(written));
    method
}

fn is_mark(written: &syn::Attribute) -> bool {
    let module = written.path().segments.iter().nth_back(1);
    is_named(written, "inherit") && module.is_some_and(|module| module.ident == "__private")
}

/// What a mark says.
pub(crate) struct Mark {
    pub prefix: Ident,
    strategy: Strategy,
    pub arguments: TokenStream,
}

impl Mark {
    pub(crate) fn read(tokens: TokenStream) -> Result<Self> {
        let read = |input: ParseStream<'_>| {
            let (prefix, _) = (input.parse()?, input.parse::<Token![,]>()?);
            let (strategy, _) = (input.parse::<Ident>()?, input.parse::<Token![,]>()?);
            let strategy = [Strategy::Fixed, Strategy::Exponential]
                .into_iter()
                .find(|known| strategy == format!("{known:?}"))
                .unwrap_or(Strategy::Policy);
            Ok(Self { prefix, strategy, arguments: input.parse()? })
        };
        read.parse2(tokens)
    }

    /// The mark that a block has left on this method.
    pub(crate) fn on(method: &Function) -> Option<Self> {
        let mark = method.attributes.iter().find(|written| is_mark(written))?;
        Self::read(mark.meta.require_list().ok()?.tokens.clone()).ok()
    }

    /// Rewrites a method under the block's attribute. With `is_once` it gets only one attempt.
    pub(crate) fn apply(&self, item: &TokenStream, is_once: bool) -> Result<TokenStream> {
        let method = Function::read(item)?;
        let mut attribute = parse::attribute::parse(self.strategy, self.arguments.clone())?;
        (attribute.options.inherited, attribute.options.is_once) = (true, is_once);
        attribute.options.written.retain(|option| !is_once || option.spec.key != Key::Hedge);
        let name = &method.signature.ident;
        let uses_self =
            attribute.expressions().any(|value| Words::of(value.to_token_stream()).has("self"));
        let problem = if !Shape::is_future(&method) {
            "returns a future that is no async block, so the block's attribute cannot retry it; return `async move { .. }` and make the call in there, or mark it `#[no_retry]`"
        } else if method.signature.receiver().is_none() && uses_self {
            "has no `self`, which the block's attribute uses; give it an attribute of its own, or `#[no_retry]`"
        } else if Shape::returns_nothing(&method.signature) {
            "returns no `Result`, so the block's attribute cannot retry it; mark it `#[no_retry]`"
        } else {
            return function::rewrite(
                &attribute,
                method,
                &mut Constants::named(self.prefix.clone()),
            );
        };
        Err(Error::new(name.span(), format!("`{name}` {problem}")))
    }
}

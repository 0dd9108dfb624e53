//! `retrying!`.
//!
//! ```text
//! retrying!(POLICY, async { BODY })         async { SETTINGS; LOOP }
//! retrying!(POLICY, async move { BODY })    { SETTINGS; async move { LOOP } }
//! retrying!(POLICY, { BODY })               run(|| { SETTINGS; LOOP })
//! ```

use crate::expand::call::{Call, ErrorProbe};
use crate::expand::checks;
use crate::expand::plan::{Constants, Plan, Runs};
use crate::expand::template;
use crate::model::bindings::Bindings;
use crate::model::shape::Body;
use crate::parse;
use crate::parse::expression::Expression;
use crate::tokens::{Runtime, at, code, group};
use proc_macro2::{Delimiter, TokenStream};
use quote::ToTokens;
use syn::Result;

pub(crate) fn rewrite(input: TokenStream) -> Result<TokenStream> {
    let (attribute, expression) = parse::attribute::with_expression(input)?;
    let Expression { is_async, capture, result, span, statements } = expression;
    let options = &attribute.options;
    let runtime = Runtime(options.krate.as_ref());
    if !is_async {
        attribute.check_blocking()?;
    }
    let runs = if is_async { Runs::Later } else { Runs::Blocking };
    let plan = Plan::new(&attribute, None, runs, runtime, &mut Constants::default())?;
    let body = Body {
        block: group(Delimiter::Brace, span, code!(; #statements)),
        result: result.as_ref().map_or_else(|| code!(_), ToTokens::to_token_stream),
        span: result.as_ref().map_or_else(|| at(&span), at),
    };
    let bindings = Bindings::default();
    let attempts = template::attempts(&Call {
        options,
        runtime,
        plan: &plan,
        bindings: &bindings,
        body: &body,
        error: ErrorProbe::new(&body, &plan, runtime),
        is_async,
        outer_receiver: None,
        receiver: None,
    });
    let (checks, settings) = (checks::ahead(options, &bindings, runtime)?, &plan.settings);
    Ok(match (is_async, capture) {
        (false, _) => code!(#runtime::run(|| { #checks #settings #attempts })),
        (true, None) => code!(async { #checks #settings #attempts }),
        // The settings stay outside, so that `self.policy` does not move `self` in.
        (true, Some(_)) => code!({ #checks #settings async move { #attempts } }),
    })
}

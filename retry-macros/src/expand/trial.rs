//! Lets a test make faults in an attempt. The runtime's `tested!` drops the code in it, unless the feature
//! `test-util` is on. The body stays outside of that macro, where other attributes can read it.

use crate::expand::call::Call;
use crate::expand::hooks;
use crate::model::options::Key;
use crate::model::parameters::ErrorType;
use crate::tokens::code;
use proc_macro2::TokenStream;
use quote::quote_spanned;

/// A statement that binds `__trial`, ahead of each attempt.
pub(crate) fn begin(call: &Call<'_>) -> TokenStream {
    let (options, runtime, given) = (call.options, call.runtime, call.given());
    // A test's message gives the line of this call, which is to be the body's and not that of a block.
    let method = quote_spanned!(call.body.block.span_open()=> trial(#given));
    let mut trial = code!(__call.#method);
    trial.extend(options.has(Key::Hedge).then(|| code!(.hedged())));
    trial.extend(options.has(Key::Backoff).then(|| code!(.backoff(&mut __backoff))));
    trial.extend(options.is_once.then(|| code!(.once(__RETRY))));
    if let Some(name) = hooks::name(call) {
        trial = code!({ if #runtime::Trial::is_wanted() { #name } #trial });
    }
    code!(let __trial = #runtime::tested!(#trial);)
}

/// `body`, with its faults. The closure makes a result of an injected error. It comes second, so that rustc
/// has inferred the body's type.
pub(crate) fn around(call: &Call<'_>, body: &TokenStream) -> TokenStream {
    let (runtime, result, probe) = (call.runtime, &call.body.result, &call.error.probe);
    let method = match call.error.written {
        ErrorType::Named => code!(retry_named_result),
        ErrorType::Unknown | ErrorType::StaticInAlias => code!(retry_unknown_result),
        ErrorType::Static => code!(retry_bounded_result),
        ErrorType::MayBorrow => code!(retry_borrowed_result),
    };
    let made = if call.options.catch_panics {
        code!(::core::result::Result::Ok(#probe(&__error.uncaught()).#method()))
    } else {
        code!(#probe(&__error).#method())
    };
    let around = match (call.is_async, call.options.catch_panics) {
        (true, _) => code!(around),
        (false, true) => code!(around_blocking),
        (false, false) => code!(around_blocking::<#result, _>),
    };
    code!(__trial.#around(#body, #runtime::tested!(|__error| #made)))
}

/// A statement for the step `Wait`, once `__wait` is bound. After a fault the call has no error to stop
/// with, so it must not use up the signal of `cancel`.
pub(crate) fn wait_without_cancel(call: &Call<'_>) -> TokenStream {
    let runtime = call.runtime;
    code!(let _ = #runtime::tested!(if __failure.is_fault() { __wait.await; continue; });)
}

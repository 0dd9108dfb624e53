//! The errors that only rustc can find. A probe gives a verdict, and a bound refuses a bad one.

use super::probe::{Choice0, Choice1, Choice2, Choice3, Choice6};
use crate::policy::{Curve, RetryPolicy};
use std::io;
#[cfg(not(any(unix, windows)))]
use std::io::Seek as OpenFile;
use std::marker::PhantomData;
#[cfg(unix)]
use std::os::fd::AsRawFd as OpenFile;
#[cfg(windows)]
use std::os::windows::io::AsRawHandle as OpenFile;

pub struct Allowed;
pub struct Refused;
pub struct Held;

macro_rules! verdicts {
    ($($method:ident: [$($generics:tt)*] $choice:ty => $verdict:ident;)*) => {$(
        impl<$($generics)*> $choice {
            #[inline]
            pub fn $method(&self) -> $verdict {
                $verdict
            }
        }
    )*};
}

verdicts! {
    retry_position: [T: io::Read + ?Sized] Choice0<'_, PhantomData<T>> => Refused;
    // A `Vec<u8>` is a writer, but the body can see and clear what it holds.
    retry_position: [T: Extend<u8> + ?Sized] Choice1<'_, PhantomData<T>> => Allowed;
    retry_position: [T: io::Write + ?Sized] Choice2<'_, PhantomData<T>> => Refused;
    retry_position: [T: Iterator + ?Sized] Choice3<'_, PhantomData<T>> => Refused;
    retry_position: [T] Choice6<'_, T> => Allowed;
    retry_file: [T: OpenFile] Choice0<'_, PhantomData<T>> => Refused;
    retry_file: [T] Choice1<'_, T> => Allowed;
    retry_result: [T, E] Choice0<'_, PhantomData<Result<T, E>>> => Refused;
    retry_result: [T] Choice1<'_, T> => Allowed;
    retry_shared: [T] Choice0<'_, T, T> => Refused;
    retry_shared: [T: Clone, S] Choice1<'_, T, S> => Allowed;
    retry_shared: [T, S] Choice2<'_, T, S> => Held;
}

#[cfg(all(feature = "tokio", not(all(target_family = "wasm", target_os = "unknown"))))]
verdicts! {
    retry_position: [T: tokio::io::AsyncRead + ?Sized] super::probe::Choice4<'_, PhantomData<T>> => Refused;
    retry_position: [T: tokio::io::AsyncWrite + ?Sized] super::probe::Choice5<'_, PhantomData<T>> => Refused;
}

// What a type lends mutably, if it is a `&mut` under another name.

impl<T: ?Sized> Choice0<'_, PhantomData<&mut T>> {
    #[inline]
    pub fn retry_lent(&self) -> PhantomData<T> {
        PhantomData
    }
}

impl<T> Choice1<'_, T> {
    #[inline]
    pub fn retry_lent(&self) -> PhantomData<()> {
        PhantomData
    }
}

/// For a type that cannot be written, such as `impl Write`.
#[inline]
pub fn type_of<T>(_value: &T) -> PhantomData<T> {
    PhantomData
}

#[diagnostic::on_unimplemented(
    message = "a retry would find this file, reader, writer or iterator where the failed attempt left it",
    label = "open or rewind it inside the body, or name it in `keep(..)` if going on from there is meant"
)]
pub trait Unmoved {}

#[diagnostic::do_not_recommend]
impl Unmoved for Allowed {}

#[inline]
pub fn unmoved(_verdict: impl Unmoved) {}

#[diagnostic::on_unimplemented(
    message = "this makes a new value at each use, so calls would share nothing",
    label = "keep it in a `static`, and give the option a reference to that"
)]
pub trait Shared {}

#[diagnostic::do_not_recommend]
impl Shared for Allowed {}

#[diagnostic::do_not_recommend]
impl Shared for Held {}

/// A reference and an `Arc` are `Clone`, and no lock's guard is.
#[diagnostic::on_unimplemented(
    message = "the call would hold this value until it ends, and a lock with it",
    label = "clone the `Arc` out of the lock, as in `self.profile.lock().unwrap().clone()`"
)]
pub trait Unlocked {}

#[diagnostic::do_not_recommend]
impl Unlocked for Allowed {}

#[diagnostic::do_not_recommend]
impl Unlocked for Refused {}

#[inline]
pub fn shared(_verdict: impl Shared + Unlocked) {}

#[diagnostic::on_unimplemented(
    message = "a retried method of this block would run this one again",
    label = "write `#[no_retry(once)]` if it must never be repeated, or `#[no_retry(repeatable)]` if it may be"
)]
pub trait NoResult {}

#[diagnostic::do_not_recommend]
impl NoResult for Allowed {}

#[inline]
pub fn no_result(_verdict: impl NoResult) {}

/// Refuses waits that stay at zero although the maximum says that they should grow.
#[track_caller]
pub const fn growing(policy: RetryPolicy) -> RetryPolicy {
    assert!(
        !matches!(policy.curve, Curve::Exponential { minimum, maximum, .. }
            if minimum.is_zero() && !maximum.is_zero()),
        "every wait is a multiple of the minimum, so every wait would be zero; write a minimum such as \"100ms\""
    );
    policy
}

//! Looks for a class in an error's chain of sources.

#![allow(clippy::must_use_candidate, reason = "only `__private` exports this")]

use super::ErrorClass;
use super::carrier::Carrier;
use super::mark::{AsError, class_of_mark};
use super::registry::{class_of_type, pointee};
use std::error::Error;
use std::io;
use std::sync::Arc;

/// One error of a chain.
pub(crate) type Link<'a> = &'a (dyn Error + 'static);

/// Ends the walk along a chain that leads back to itself.
const MOST_LINKS: usize = 4096;

/// `first` and all below it, with the errors that `io::Error` and pointers wrap but leave out of
/// their sources.
pub(crate) fn links(first: Option<Link<'_>>) -> impl Iterator<Item = Link<'_>> {
    std::iter::successors(first, |&link| {
        let shared = || link.downcast_ref::<Arc<dyn Error + Send + Sync>>().map(|error| &**error);
        let wrapped = link.downcast_ref().and_then(io::Error::get_ref).or_else(shared);
        let pointed = || pointee::<io::Error>(link).map(|error| error as Link<'_>);
        wrapped.map(AsError::as_error).or_else(pointed).or_else(|| link.source())
    })
    .take(MOST_LINKS)
}

/// Whether `link` has nothing to add to the error's text.
pub(crate) fn only_holds_a_class(link: Link<'_>) -> bool {
    class_of_mark(link).is_some() || link.is::<Carrier>()
}

/// The class of the outermost mark.
pub fn marked_class(first: Option<Link<'_>>) -> Option<ErrorClass> {
    links(first).find_map(class_of_mark)
}

/// The class of the outermost type that has one.
pub(crate) fn typed_class(first: Option<Link<'_>>) -> Option<ErrorClass> {
    links(first).find_map(class_of_type)
}

/// The class of the outermost mark, or else of the outermost type that has one.
pub fn chain_class(first: Option<Link<'_>>) -> Option<ErrorClass> {
    marked_class(first).or_else(|| typed_class(first))
}

/// The class of a variant under its enum's default `transient`. The fields are checked as well as
/// the sources, because `#[error(transparent)]` leaves a field out of the sources.
pub fn variant_class(source: Option<Link<'_>>, fields: &[Option<ErrorClass>]) -> ErrorClass {
    marked_class(source)
        .or_else(|| fields.iter().find_map(|class| *class))
        .or_else(|| typed_class(source))
        .unwrap_or(ErrorClass::Transient)
}

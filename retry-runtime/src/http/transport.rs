//! The class of a reqwest error that has no status, told from the links of its chain.

use crate::class::ErrorClass;
use std::error::Error;

type Link<'a> = &'a (dyn Error + 'static);

/// No response came.
pub(crate) fn class_of_sending<'a>(_chain: impl Iterator<Item = Link<'a>>) -> ErrorClass {
    ErrorClass::Transient
}

/// Any other failure. reqwest calls a body that breaks off a decode error, as it does a complete
/// one that is wrong, so only the causes tell them apart.
pub(crate) fn class_of_reading<'a>(mut chain: impl Iterator<Item = Link<'a>>) -> ErrorClass {
    if chain.any(<dyn Error>::is::<hyper::Error>) {
        ErrorClass::Transient
    } else {
        ErrorClass::Permanent
    }
}

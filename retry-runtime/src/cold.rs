//! Keeps rare work out of the path of a success.

#[cold]
#[inline(never)]
pub(crate) fn drop_out_of_line<T>(value: T) {
    drop(value);
}

//! Reads the conformance tables in `tests/data`.

/// The rows under the header, each with `N` columns.
///
/// # Panics
///
/// If there are no rows, or one has another number of columns.
#[must_use]
pub fn rows<const N: usize>(table: &str) -> Vec<[&str; N]> {
    let columns = |line| str::split(line, '\t').collect::<Vec<_>>().try_into().expect(line);
    let rows: Vec<_> = table.lines().skip(1).map(columns).collect();
    assert!(!rows.is_empty());
    rows
}

/// The text in a JSON-quoted cell.
///
/// # Panics
///
/// If the cell is no JSON string.
#[must_use]
pub fn unquoted(cell: &str) -> String {
    serde_json::from_str(cell).expect(cell)
}

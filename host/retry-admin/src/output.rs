//! Results go to standard output, as tables or as JSON. Progress and notes go to standard error.

use crate::text::{harmless, harmless_json};
use anyhow::Result;
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use std::io::{BufWriter, Stdout, Write};
use std::time::Duration;

pub struct Output {
    pub is_json: bool,
    stdout: BufWriter<Stdout>,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, stdout: BufWriter::new(std::io::stdout()) }
    }

    pub fn json(&mut self, value: &impl Serialize) -> Result<()> {
        Ok(writeln!(self.stdout, "{}", harmless_json(&serde_json::to_string(value)?))?)
    }

    pub fn line(&mut self, text: &str) -> Result<()> {
        Ok(writeln!(self.stdout, "{}", harmless(text))?)
    }

    /// A sentence for people, or the same as JSON.
    pub fn report(&mut self, sentence: &str, value: &impl Serialize) -> Result<()> {
        if self.is_json { self.json(value) } else { self.line(sentence) }
    }

    pub fn table(&mut self, headings: &[&str], rows: Vec<Vec<String>>) -> Result<()> {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).set_header(headings);
        for row in rows {
            table.add_row(row.iter().map(|cell| harmless(cell)));
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        Ok(writeln!(self.stdout, "{}", table.trim_fmt())?)
    }

    /// A line for each field that has a value.
    pub fn fields<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a str, Option<String>)>,
    ) -> Result<()> {
        let mut known = fields.filter_map(|(heading, value)| Some((heading, value?)));
        known.try_for_each(|(heading, value)| {
            self.line(&format!("{}: {value}", heading.to_lowercase()))
        })
    }

    /// Writes a remark for people to standard error, apart from the result.
    pub fn note(&mut self, text: &str) -> Result<()> {
        self.flush()?;
        Ok(writeln!(std::io::stderr(), "{}", harmless(text))?)
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.stdout.flush()?)
    }
}

/// A progress bar. It shows only on a terminal, and is cleared when it is dropped.
pub fn progress(doing: &'static str, total: u64) -> Result<ProgressBar> {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}, {eta} left")?;
    let bar = ProgressBar::new(total).with_style(style).with_message(doing);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}

/// For one long step.
pub fn spinner(doing: String) -> ProgressBar {
    let spinner =
        ProgressBar::new_spinner().with_message(doing).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

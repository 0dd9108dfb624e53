//! Draws how the worlds fare under each limiter.

use crate::summary::{Pair, Pairs};
use crate::world::Kind;
use plotters::coord::Shift;
use plotters::prelude::*;
use std::ffi::OsStr;
use std::ops::Range;

const OURS: (&str, RGBColor) = ("Limiter", RGBColor(0, 158, 115));
const PEER: (&str, RGBColor) = ("tower-resilience's adaptive limiter", RGBColor(0, 114, 178));
const PLAIN: (&str, RGBColor) = ("plain retries", RGBColor(213, 94, 0));

pub fn draw(path: &OsStr, [ours, peer]: &[Pairs<'_>; 2]) -> anyhow::Result<()> {
    let area = SVGBackend::new(path, (720, 640)).into_drawing_area();
    area.fill(&WHITE)?;
    let (top, bottom) = area.split_vertically(320);

    let shares = [(PEER, peer.sorted(Pair::share)), (OURS, ours.sorted(Pair::share))];
    let axes = ("percent of the worlds, the worst first", "share of plain retries' successes");
    panel(&top, axes, 0.0..1.2, SeriesLabelPosition::LowerRight, &shares)?;

    let [ours, peer] = [ours, peer].map(|pairs| pairs.of(Some(Kind::Bucket)));
    let guarded = |pair: &Pair<'_>| pair.guarded.requests_for_a_success();
    let requests = [
        (PLAIN, ours.sorted(|pair| pair.plain.requests_for_a_success())),
        (PEER, peer.sorted(guarded)),
        (OURS, ours.sorted(guarded)),
    ];
    let axes = ("percent of the buckets, the best first", "requests for a success");
    panel(&bottom, axes, 1.0..5.0, SeriesLabelPosition::UpperLeft, &requests)?;
    Ok(area.present()?)
}

/// Draws each of the sorted `series` through its percentiles.
fn panel(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    (x_name, y_name): (&str, &str),
    range: Range<f64>,
    legend: SeriesLabelPosition,
    series: &[((&str, RGBColor), Vec<f64>)],
) -> anyhow::Result<()> {
    let mut chart = ChartBuilder::on(area)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(0.0..100.0, range.clone())?;
    let mut mesh = chart.configure_mesh();
    let whole = |value: &f64| format!("{value:.0}");
    mesh.x_desc(x_name).y_desc(y_name).y_labels(7).x_label_formatter(&whole);
    mesh.label_style(("sans-serif", 16)).max_light_lines(0).draw()?;
    for ((name, colour), figures) in series {
        let points = (0..=100_u8).map(|percent| {
            (f64::from(percent), figures[(figures.len() - 1) * usize::from(percent) / 100])
        });
        let style = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(points.filter(|(_, it)| range.contains(it)), style))?
            .label(*name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut labels = chart.configure_series_labels();
    labels.position(legend).label_font(("sans-serif", 16)).background_style(WHITE).draw()?;
    Ok(())
}

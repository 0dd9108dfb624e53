//! Draws the policies' delays: `cargo run --example delay_curves > docs/delays.svg`.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! plotters = { version = "0.3", default-features = false, features = ["line_series", "svg_backend"] }
//! retry-runtime = { git = "<URL>" }
//! ```

use plotters::prelude::*;
use retry_runtime::{Jitter, RetryPolicy};
use std::time::Duration;

const RETRIES: u32 = 12;

fn curves() -> [(&'static str, RetryPolicy, RGBColor); 4] {
    let exponential = RetryPolicy::exponential_backoff(
        RETRIES.into(),
        Duration::from_secs(4),
        Duration::from_secs(900),
    );
    let fixed = RetryPolicy::fixed_delay(RETRIES.into(), Duration::from_secs(10));
    [
        (
            "exponential, 4 s to 15 min",
            exponential.with_jitter(Jitter::None),
            RGBColor(0, 114, 178),
        ),
        ("the same with multiplier 2", exponential.with_multiplier(2.0), RGBColor(213, 94, 0)),
        ("fixed, 10 s", fixed, RGBColor(0, 158, 115)),
        ("Lambda", RetryPolicy::lambda(), RGBColor(204, 121, 167)),
    ]
}

fn main() -> anyhow::Result<()> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (720, 400)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(60)
        .build_cartesian_2d(1..RETRIES, (1.0..1500.0).log_scale())?;
    chart
        .configure_mesh()
        .x_labels(RETRIES as usize)
        .x_desc("retry")
        .y_desc("nominal wait, seconds")
        .y_label_formatter(&|seconds| format!("{seconds:.0}"))
        .label_style(("sans-serif", 16))
        .light_line_style(TRANSPARENT)
        .draw()?;

    for (label, policy, colour) in curves() {
        let waits = (1..).map_while(|retry| Some((retry, policy.delay(retry)?.as_secs_f64())));
        let style = colour.filled().stroke_width(2);
        chart
            .draw_series(LineSeries::new(waits, style).point_size(3))?
            .label(label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerRight)
        .label_font(("sans-serif", 16))
        .background_style(WHITE)
        .draw()?;

    area.present()?;
    drop((chart, area));
    print!("{svg}");
    Ok(())
}

//! The report's plots, as SVG.
//!
//! Colours here are only names: the style sheet replaces each, so that a plot follows the light or dark theme.

use chrono::DateTime;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::facts::{Share, Timeline};
use super::{clip, number};
use crate::error::{Error, Result};

const INK: RGBColor = RGBColor(0, 0, 0x10);
const FAINT: RGBColor = RGBColor(0, 0, 0x11);
const GRID: RGBColor = RGBColor(0, 0, 0x12);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

fn severity(rank: usize) -> ShapeStyle {
    RGBColor(0, 0, rank as u8 + 1).filled()
}

/// Plotters draws type at four fifths of the size that it is given.
fn font(colour: &RGBColor) -> TextStyle<'_> {
    ("sans-serif", 16).into_font().color(colour)
}

fn svg(width: u32, height: u32, draw: impl FnOnce(&Area<'_>) -> Drawn) -> Result<String> {
    let mut text = String::new();
    {
        let area = SVGBackend::with_string(&mut text, (width, height)).into_drawing_area();
        draw(&area).and_then(|()| area.present()).map_err(Error::failed)?;
    }
    Ok(text)
}

fn total<Bar>(shares: &[Share<Bar>]) -> u64 {
    shares.iter().map(|share| share.count).sum()
}

/// Each share with the sum of those before it, and that sum with its own count.
fn stacked<Bar>(shares: &[Share<Bar>]) -> impl Iterator<Item = (&Share<Bar>, u64, u64)> {
    shares.iter().scan(0, |sum, share| {
        *sum += share.count;
        Some((share, *sum - share.count, *sum))
    })
}

/// Columns of findings, stacked by severity.
pub(super) fn over_time(timeline: &Timeline, width: u32) -> Result<String> {
    let bars = || timeline.shares.chunk_by(|a, b| a.bar == b.bar);
    let (first, last) = match &timeline.shares[..] {
        [] => return Ok(String::new()),
        [first, .., last] => (first.bar, last.bar),
        [only] => (only.bar, only.bar),
    };
    let format = match timeline.seconds {
        ..60 => "%H:%M:%S",
        60..3600 => "%H:%M",
        3600..86_400 => "%b %-d %Hh",
        86_400..604_800 => "%b %-d",
        _ => "%Y-%m-%d",
    };
    let label = |bar: &f64| {
        let time = DateTime::from_timestamp((first + *bar as i64) * timeline.seconds, 0);
        time.map(|time| time.format(format).to_string()).unwrap_or_default()
    };
    let tallest = bars().map(total).max().unwrap_or_default();
    svg(width, 220, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin_top(10)
            .margin_right(32)
            .x_label_area_size(26)
            .y_label_area_size(20 + 8 * number(tallest).len() as u32)
            .build_cartesian_2d(0.0..(last - first + 1).max(12) as f64, 0..tallest + 1)?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(1)
            .light_line_style(TRANSPARENT)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font(&FAINT))
            .x_labels(width as usize / 95)
            .y_labels(5)
            .x_label_formatter(&label)
            .y_label_formatter(&|count| number(count))
            .draw()?;
        chart.draw_series(bars().flat_map(stacked).map(|(share, from, to)| {
            let x = (share.bar - first) as f64;
            Rectangle::new([(x + 0.1, from), (x + 0.9, to)], severity(share.rank))
        }))?;
        Ok(())
    })
}

/// Rows of bars, stacked by severity, each under its name and total.
pub(super) fn ranking(shares: &[Share]) -> Result<String> {
    const WIDTH: i32 = 440;
    const ROW: i32 = 34;
    let bars: Vec<_> = shares.chunk_by(|a, b| a.bar == b.bar).collect();
    let longest = bars.iter().copied().map(total).max().unwrap_or(1);
    let x = |count: u64| (count * WIDTH as u64 / longest) as i32;
    svg(WIDTH as u32, bars.len() as u32 * ROW as u32, |area| {
        for (bar, top) in bars.iter().zip((0..).step_by(ROW as usize)) {
            let side = |side| Pos::new(side, VPos::Center);
            area.draw_text(&clip(&bar[0].bar, 48), &font(&INK).pos(side(HPos::Left)), (0, top + 8))?;
            area.draw_text(&number(total(bar)), &font(&FAINT).pos(side(HPos::Right)), (WIDTH, top + 8))?;
            for (share, from, to) in stacked(bar) {
                area.draw(&Rectangle::new(
                    [(x(from), top + 18), (x(to).max(x(from) + 1), top + 27)],
                    severity(share.rank),
                ))?;
            }
        }
        Ok(())
    })
}

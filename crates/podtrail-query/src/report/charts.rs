//! The plots, as SVG.
//!
//! Colours here are only names: the style sheet replaces each, so that a plot follows the light or dark theme.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use podtrail_checks::Severity;

use super::text::{clip, number};
use super::timeline::{Bar, Log, Timeline};
use crate::error::{Error, Result};

/// A plot over time is drawn twice: the class that shows each, and its width.
pub(super) const WIDTHS: &[(&str, u32)] = &[("wide", 1080), ("narrow", 380)];

const INK: RGBColor = RGBColor(0, 0, 0x10);
const FAINT: RGBColor = RGBColor(0, 0, 0x11);
const GRID: RGBColor = RGBColor(0, 0, 0x12);
const OPENED: RGBColor = RGBColor(0, 0, 0x13);
const FOUND: RGBColor = RGBColor(0, 0, 0x14);
const RESOLVED: RGBColor = RGBColor(0, 0, 0x15);
const GAP: RGBColor = RGBColor(0, 0, 0x16);
const SHADE: RGBColor = RGBColor(0, 0, 0x17);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;
/// A part of a bar: its two ends, and its colour.
type Part = (Range<i64>, RGBColor);

fn severity(severity: Severity) -> RGBColor {
    RGBColor(0, 0, severity as u8 + 1)
}

fn series(index: usize) -> RGBColor {
    RGBColor(0, 0, 0x20 + index as u8)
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

/// Each count after those before it.
fn stacked(counts: impl IntoIterator<Item = (i64, RGBColor)>) -> Vec<Part> {
    let parts = counts.into_iter().scan(0, |sum, (count, colour)| {
        *sum += count;
        Some((*sum - count..*sum, colour))
    });
    parts.collect()
}

/// The three plots of a timeline have the same bars in the same places.
impl Timeline {
    /// What was open, stacked by cluster.
    pub(super) fn open_plot(&self, width: u32) -> Result<String> {
        self.columns(width, 200, true, |bar| stacked(bar.open.into_iter().zip((0..).map(series))))
    }

    /// What opened above the axis, and what was resolved below it.
    pub(super) fn changes_plot(&self, width: u32) -> Result<String> {
        self.columns(width, 160, true, |bar| {
            [stacked([(bar.opened, OPENED), (bar.found, FOUND)]), vec![(-bar.resolved..0, RESOLVED)]].concat()
        })
    }

    /// A row for each cluster, with what was read of its log and what is missing.
    pub(super) fn coverage_plot(&self, width: u32) -> Result<String> {
        let rows = self.series.len() as i64;
        let part = |(index, log): (usize, &Log)| {
            let top = 4 * (rows - index as i64);
            (*log != Log::Unknown).then(|| (top - 3..top, if *log == Log::Gap { GAP } else { series(index) }))
        };
        self.columns(width, 36 + 12 * rows as u32, false, |bar| bar.log.iter().enumerate().filter_map(part).collect())
    }

    fn columns(&self, width: u32, height: u32, has_scale: bool, parts: impl Fn(&Bar) -> Vec<Part>) -> Result<String> {
        let columns: Vec<_> = self.bars.iter().map(parts).collect();
        let ends = || columns.iter().flatten().flat_map(|(part, _)| [part.start, part.end]).chain([0, 1]);
        let (low, high) = (ends().min().unwrap_or_default(), ends().max().unwrap_or_default());
        let largest = self.bars.iter().flat_map(|bar| [bar.all_open(), bar.opened + bar.found, bar.resolved]).max();
        svg(width, height, |area| {
            let mut chart = ChartBuilder::on(area)
                .margin_top(8)
                .margin_right(36)
                .x_label_area_size(26)
                .y_label_area_size(16 + 8 * number(largest.unwrap_or_default()).len() as u32)
                .build_cartesian_2d(0.0..self.bars.len() as f64, low..high)?;
            let column = |index: usize, (part, colour): &Part| {
                Rectangle::new([(index as f64, part.start), (index as f64 + 1.0, part.end)], colour.filled())
            };
            let gaps = self.bars.iter().enumerate().filter(|(_, bar)| has_scale && bar.log.contains(&Log::Gap));
            chart.draw_series(gaps.map(|(index, _)| column(index, &(low..high, SHADE))))?;
            chart
                .configure_mesh()
                .disable_x_mesh()
                .max_light_lines(1)
                .light_line_style(TRANSPARENT)
                .bold_line_style(if has_scale { GRID.to_rgba() } else { TRANSPARENT })
                .axis_style(GRID)
                .label_style(font(&FAINT))
                .x_labels((width as usize / 110).min(self.bars.len() + 1))
                .y_labels(5)
                .x_label_formatter(&|bar| self.label(*bar as i64))
                .y_label_formatter(&|count| if has_scale { number(count.abs()) } else { String::new() })
                .draw()?;
            for (index, parts) in columns.iter().enumerate() {
                chart.draw_series(parts.iter().filter(|(part, _)| !part.is_empty()).map(|part| column(index, part)))?;
            }
            Ok(())
        })
    }
}

/// The ten names with the highest counts, and each one's count by severity.
pub(super) struct Ranking(Vec<(String, BTreeMap<Reverse<Severity>, i64>)>);

impl Ranking {
    pub(super) fn of<'a>(counts: impl Iterator<Item = (&'a str, Severity, u64)>) -> Self {
        let mut names: BTreeMap<_, BTreeMap<_, i64>> = BTreeMap::new();
        for (name, severity, count) in counts {
            *names.entry(name).or_default().entry(Reverse(severity)).or_default() += count as i64;
        }
        let mut bars: Vec<_> = names.into_iter().map(|(name, counts)| (clip(name, 44), counts)).collect();
        bars.sort_by_key(|(_, counts)| Reverse(counts.values().sum::<i64>()));
        bars.truncate(10);
        Self(bars)
    }

    /// Rows of bars, each under its name and total.
    pub(super) fn plot(&self) -> Result<String> {
        const WIDTH: i32 = 440;
        const ROW: i32 = 30;
        let longest = self.0.first().map_or(1, |(_, counts)| counts.values().sum::<i64>().max(1));
        let x = |count: i64| (count * i64::from(WIDTH) / longest) as i32;
        svg(WIDTH as u32, self.0.len() as u32 * ROW as u32, |area| {
            for ((name, counts), top) in self.0.iter().zip((0..).step_by(ROW as usize)) {
                let (side, total) = (|side| Pos::new(side, VPos::Center), counts.values().sum::<i64>());
                area.draw_text(name, &font(&INK).pos(side(HPos::Left)), (0, top + 8))?;
                area.draw_text(&number(total), &font(&FAINT).pos(side(HPos::Right)), (WIDTH, top + 8))?;
                for (part, colour) in stacked(counts.iter().map(|(rank, &count)| (count, severity(rank.0)))) {
                    let corners = [(x(part.start), top + 17), (x(part.end).max(x(part.start) + 1), top + 24)];
                    area.draw(&Rectangle::new(corners, colour.filled()))?;
                }
            }
            Ok(())
        })
    }
}

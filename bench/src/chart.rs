//! The cost breakdown, as a stacked bar chart in SVG.

use crate::load::LoadMetrics;

/// Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [&str; 7] = ["#0072b2", "#e69f00", "#009e73", "#56b4e9", "#cc79a7", "#d55e00", "#000000"];
const WIDTH: usize = 760;
const TOP: usize = 76;
const ROW_HEIGHT: usize = 32;
const BARS_LEFT: f64 = 200.0;
const MAX_BAR_WIDTH: f64 = 490.0;
/// Loads that cost more than this multiple of the first are omitted, since they would make the other bars too short to
/// read.
const MAX_COST_RATIO: f64 = 4.0;

pub fn render_svg(loads: &[&LoadMetrics]) -> String {
    let total = |load: &LoadMetrics| load.usd_per_million.compute_total();
    let shown: Vec<_> = loads.iter().copied().filter(|load| total(load) <= MAX_COST_RATIO * total(loads[0])).collect();
    let scale = MAX_BAR_WIDTH / shown.iter().copied().map(total).fold(0.0, f64::max);
    let height = TOP + shown.len() * ROW_HEIGHT + 8;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="14">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        r#"<text x="16" y="26" font-weight="bold">USD for a million deliveries (modelled from measured units)</text>"#
            .into(),
    ];
    for (position, ((name, _), colour)) in loads[0].usd_per_million.list_items().iter().zip(COLOURS).enumerate() {
        let x = 16.0 + position as f64 * 100.0;
        lines.push(format!(r#"<rect x="{x}" y="45" width="12" height="12" fill="{colour}"/>"#));
        lines.push(format!(r#"<text x="{}" y="56">{name}</text>"#, x + 16.0));
    }
    lines.extend(shown.iter().enumerate().flat_map(|(row, load)| render_bar(load, TOP + row * ROW_HEIGHT, scale)));
    lines.join("\n") + "\n</svg>\n"
}

fn render_bar(load: &LoadMetrics, y: usize, scale: f64) -> Vec<String> {
    let (mut x, baseline) = (BARS_LEFT, y + 16);
    let mut lines = vec![format!(r#"<text x="{}" y="{baseline}" text-anchor="end">{}</text>"#, x - 8.0, load.name)];
    for ((_, usd), colour) in load.usd_per_million.list_items().iter().zip(COLOURS) {
        lines.push(format!(r#"<rect x="{x:.1}" y="{y}" width="{:.1}" height="22" fill="{colour}"/>"#, usd * scale));
        x += usd * scale;
    }
    lines.push(format!(
        r#"<text x="{:.1}" y="{baseline}">${:.2}</text>"#,
        x + 6.0,
        load.usd_per_million.compute_total()
    ));
    lines
}

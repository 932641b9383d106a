// Renders the blocks of document/blocks.py. Strings are only ever displayed, never evaluated.
#let report = json(bytes(sys.inputs.document))
#let (ink, muted, rule, shade, navy, yellow) = ("1b2430", "566170", "c9cfd8", "f1f3f7", "17365d", "ffd60a").map(rgb)
#let badges = (lead-strong: (navy, white), lead-possible: (rgb("dbe7f7"), navy), lead-none: (rgb("e3e6ea"), muted))
#let panel-colours = (caution: (rgb("b7791f"), rgb("fdf6e7")), examiner: (rgb("2f7d5b"), rgb("edf7f1")))
#let (red, bright-red) = (rgb("a4161a"), rgb("ff4d4d"))
#let small = text.with(size: 7.5pt, fill: muted)

// Lets a name with no spaces wrap, where no letters join. Empty boxes add nothing to what a reader copies or searches.
#let long-run = regex("[[!-~\p{Latin}\p{Greek}\p{Cyrillic}]--/]{26,}|[^\x00-\x7f]_")
#let mark-breaks(run) = run.text.clusters().chunks(8).map(chunk => chunk.join() + "\u{0}").join()
#let allow-breaks(string) = string.replace(long-run, mark-breaks).split("\u{0}").join(box())

#set document(title: report.title + ": " + report.case)
#set text(font: report.fonts, fallback: false, size: 9.5pt, fill: ink, lang: "en", ligatures: false)
#set par(spacing: 0.95em, leading: 0.6em)
#set page(
  paper: "a4",
  margin: (x: 19mm, top: 24mm, bottom: 22mm),
  header: grid(
    columns: (1fr, auto),
    column-gutter: 1em,
    small(allow-breaks(report.case)),
    if report.banner == none { small(report.title) } else { text(8pt, red, strong(report.banner)) },
  ),
  footer: small[#report.footer #h(1fr) Page #context counter(page).display("1 of 1", both: true)],
)
#show heading.where(level: 1): set heading(numbering: "1.")
#show heading.where(level: 1): it => block(
  width: 100%, above: 1.5em, below: 0.8em, inset: (bottom: 4pt), stroke: (bottom: 1pt + navy), sticky: true,
  text(13pt, navy, it),
)
#show heading.where(level: 2): set text(10.5pt)
#show outline.entry: set block(above: 0.6em)

// Noto draws an Arabic letter and its dots apart, which defeats searching. DejaVu takes the words that it can spell.
#show regex("\b[\u{621}-\u{63a}\u{640}-\u{652}پچژکگی]+\b"): set text(font: ("DejaVu Sans", ..report.fonts))

// Typst accepts Base64 only inside SVG. The JPEG is embedded unchanged.
#let embed-jpeg(base64, alt, width: 100%, height: 100%) = {
  let svg = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 1 1'><image width='1' height='1' "
  svg += "preserveAspectRatio='none' href='data:image/jpeg;base64," + base64 + "'/></svg>"
  image(bytes(svg), format: "svg", width: width, height: height, fit: "stretch", alt: alt)
}

#let draw-figure(it) = layout(space => {
  let width = space.width * calc.min(1, 0.75 * it.aspect_ratio)
  block(width: width, height: width / it.aspect_ratio, fill: shade, stroke: 0.5pt + rule, {
    if it.jpeg != none { place(embed-jpeg(it.jpeg, it.caption)) } else { place(bottom + center, dy: -3pt, small(size: 6pt, it.placeholder)) }
    for (number, (x0, y0, x1, y1)) in it.boxes.enumerate(start: 1) {
      let place-at-corner = place.with(dx: x0 * 100%, dy: y0 * 100%)
      for stroke in (1.6pt + ink.transparentize(45%), 1pt + yellow) { place-at-corner(rect(width: (x1 - x0) * 100%, height: (y1 - y0) * 100%, stroke: stroke)) }
      place-at-corner(box(fill: yellow, inset: 1pt, text(5.5pt, strong(str(number)))))
    }
  })
})

#let draw-plate(plate) = {
  let to-length(values) = values.map(value => value * 1mm)
  let (left, top, width, height) = to-length(plate.picture_box)
  let place-centred((x, y), radius, body) = place(dx: x * 1mm - radius, dy: y * 1mm - radius, body)
  block(width: plate.size.at(0) * 1mm, height: plate.size.at(1) * 1mm, {
    place(dx: left, dy: top, block(width: width, height: height, fill: shade, stroke: 0.5pt + rule, {
      if plate.jpeg != none { embed-jpeg(plate.jpeg, plate.heading) } else { place(bottom + center, dy: -4pt, small(plate.placeholder)) }
    }))
    for marker in plate.markers {
      let radius = plate.ring_radius * 1mm
      for stroke in (1.1pt + ink.transparentize(40%), 0.5pt + if marker.is_difference { bright-red } else { yellow }) {
        place(line(start: to-length(marker.label), end: to-length(marker.line_end), stroke: stroke))
        place-centred(marker.point, radius, circle(radius: radius, stroke: stroke))
      }
      let (fill, corner) = if marker.is_difference { (red, 0mm) } else { (navy, 2.4mm) }
      let number = align(center + horizon, text(8pt, white, strong(str(marker.number))))
      place-centred(marker.label, 2.4mm, box(width: 4.8mm, height: 4.8mm, radius: corner, fill: fill, number))
    }
  })
}

#let draw-inset(inset) = block(breakable: false, {
  let side = 20mm
  let draw-crop(jpeg) = box(width: side, height: side, fill: shade, stroke: 0.5pt + rule, if jpeg != none {
    embed-jpeg(jpeg, "Point " + str(inset.number))
    place(center + horizon, circle(radius: 0.18 * side, stroke: 0.5pt + if inset.is_difference { bright-red } else { yellow }))
  })
  if inset.jpegs != (none, none) { block(below: 3.5pt, stack(dir: ltr, spacing: 0.6mm, ..inset.jpegs.map(draw-crop))) }
  set par(leading: 0.4em)
  text(7.5pt, if inset.is_difference { red } else { ink }, [#strong(str(inset.number)) #allow-breaks(inset.label)])
})

// Keeps `body` on one page, unless it is so long that it might not fit.
#let keep-together(body) = layout(space => block(breakable: measure(body, width: space.width).height > 9cm, body))

#let draw-block(it) = {
  if type(it) == str { par(allow-breaks(it)) }
  else if type(it) == array { it.map(draw-block).join() }
  else if it.type == "text" and it.style in badges {
    let (fill, colour) = badges.at(it.style)
    block(fill: fill, radius: 2pt, inset: (x: 4pt), outset: (y: 2.5pt), text(7.5pt, colour, strong(it.text)))
  } else if it.type == "text" and it.style == "code" { par(text(7pt, font: "DejaVu Sans Mono", it.text)) }
  else if it.type == "text" {
    let body = (plain: text, bold: strong, muted: small, warning: text.with(8.5pt, red, weight: "bold")).at(it.style)(allow-breaks(it.text))
    par(if it.link == none { body } else { link(label(it.link), text(rgb("1a549c"), body)) })
  } else if it.type == "heading" { heading(level: 2, outlined: false, bookmarked: true, it.text) }
  else if it.type == "bullets" { list(tight: false, ..it.entries.map(allow-breaks)) }
  else if it.type == "tiles" {
    grid(
      columns: (1fr,) * it.entries.len(), gutter: 4pt, fill: shade, inset: 7pt,
      ..it.entries.map(((figure, label)) => stack(spacing: 6pt, text(15pt, strong(figure)), small(label))),
    )
  } else if it.type == "facts" {
    set text(8.5pt)
    set par(spacing: 0.65em)
    grid(
      columns: (29mm, 1fr), row-gutter: 0.7em, column-gutter: 2mm,
      ..it.rows.map(((label, value)) => (text(muted, allow-breaks(label)), draw-block(value))).flatten(),
    )
  } else if it.type == "table" {
    set text(8.5pt)
    set par(spacing: 0.65em)
    table(
      columns: it.columns.values().map(width => width * 1fr),
      inset: (left: 0pt, right: 6pt, y: 5pt),
      stroke: (_, _) => (bottom: 0.5pt + rule),
      table.header(..it.columns.keys().map(title => small(strong(title)))),
      ..it.rows.join(default: ()).map(it => table.cell(breakable: false, draw-block(it))),
    )
  } else if it.type == "row" {
    set par(spacing: 0.65em)
    let remainder = 100 - it.widths.sum()
    grid(columns: (..it.widths, remainder).filter(width => width > 0).map(width => width * 1fr), column-gutter: 5pt, ..it.cells.map(draw-block))
  } else if it.type == "palette" {
    let strip = grid(
      columns: it.swatches.map(swatch => swatch.share * 1fr), rows: 11pt,
      ..it.swatches.map(swatch => grid.cell(fill: rgb(swatch.hex))[]),
    )
    if it.swatches != () { block(width: 100%, above: 5pt, stroke: 0.5pt + rule, strip) }
  } else if it.type == "figure" { block(breakable: false, stack(spacing: 3pt, draw-figure(it), draw-block(it.palette), small(it.caption))) }
  else if it.type == "panel" {
    let (edge, fill) = panel-colours.at(it.kind)
    set text(8.5pt)
    keep-together(block(width: 100%, fill: fill, stroke: (left: 2.5pt + edge), inset: 8pt, {
      block(sticky: true, strong(allow-breaks(it.title)))
      draw-block(it.body)
    }))
  } else if it.type == "card" {
    block(width: 100%, above: 1.6em, fill: shade, stroke: (top: 1pt + navy), inset: 7pt, sticky: true, grid(
      columns: (1fr, auto), column-gutter: 1em, align: horizon,
      [#heading(level: 2, outlined: false, bookmarked: true, allow-breaks(it.title)) #label(it.anchor)], draw-block(it.badge),
    ))
    // Measuring a whole card to keep it on one page would double the time and the memory of a large report.
    block(breakable: true, sticky: true, draw-block(it.summary))
    draw-block(it.body)
  } else if it.type == "chart" {
    page(flipped: true, margin: (x: 16mm, top: 16mm, bottom: 13mm), {
      set par(spacing: 0.55em, leading: 0.5em)
      [#heading(level: 2, outlined: false, bookmarked: true, allow-breaks(it.title)) #label(it.anchor)]
      block(above: 10pt, below: 10pt, grid(
        columns: (1fr, 1fr), column-gutter: 3mm, row-gutter: 3.5pt, align: center,
        ..it.plates.map(plate => text(8.5pt, strong(plate.heading))),
        ..it.plates.map(plate => align(left, draw-plate(plate))),
        ..it.plates.map(plate => draw-block(plate.caption)),
      ))
      block(spacing: 8pt, draw-block(it.body))
      block(spacing: 6pt, grid(columns: (1fr,) * 6, column-gutter: 3mm, row-gutter: 5pt, ..it.insets.map(draw-inset)))
    })
  } else if it.type == "signaturelines" {
    block(sticky: true, draw-block(it.statement))
    block(breakable: false, above: 13mm, grid(
      columns: (1fr, 1fr), column-gutter: 10mm, row-gutter: 13mm, stroke: (top: 0.5pt + ink), inset: (top: 4pt),
      ..it.labels.map(small),
    ))
  }
}

#title(text(21pt, navy, report.title))
#draw-block(report.opening)
#for section in report.sections {
  if section.starts_page { pagebreak(weak: true) }
  [#heading(allow-breaks(section.title)) #label(section.anchor)]
  draw-block(section.body)
  if section.precedes_contents {
    block(breakable: false, above: 1.8em, text(8.5pt, outline(title: none, depth: 1)))
    pagebreak(weak: true)
  }
}

// The look of the analysis note. convert.lua writes the calls to these functions.
#let job = json("job.json")
#let link-colour = rgb("1a4a8a")
#let text-height = 24.5cm

#let labelled(name, body) = if name == none { body } else [#body#name]

// pandoc's names for a horizontal rule.
#let divider() = line(length: 100%, stroke: 0.4pt)
#let horizontalrule = divider()

#let section(name, level, numbered, body) = labelled(
  name,
  heading(level: level, body, ..if not numbered { (numbering: none) }),
)

// A display equation, made smaller if it would run into its number.
#let formula(name, equation) = layout(space => {
  let width = measure(math.equation(block: true, numbering: none, equation.body)).width
  set text(size: 1em * calc.min(1, (space.width - 2cm) / calc.max(width, 1pt)))
  block(width: 100%, labelled(name, equation))
})

// Figures that follow each other, each (label, file, caption). Square ones sit in pairs.
#let plots(..items) = context {
  let aspect(item) = {
    let size = measure(image(item.at(1), width: 10cm))
    size.width / size.height
  }
  let plot((name, file, caption), width) = labelled(
    name,
    // DIFF.pdf calls its figures by their numbers in the note.
    figure(image(file, width: width), caption: caption, kind: image, numbering: if job.closing != "" or name != none { "1" }),
  )
  // The text fills the room that a figure leaves. DIFF.pdf has no text to go on with.
  let floating(it) = if job.closing == "" { block(breakable: false, spacing: 1.6em, width: 100%, it) } else {
    place(bottom, float: true, clearance: 1.6em, block(width: 100%, it))
  }
  let rest = items.pos()
  while rest.len() > 0 {
    let item = rest.remove(0)
    if rest.len() > 0 and (item, rest.first()).all(it => 0.7 < aspect(it) and aspect(it) < 1.45) {
      let pair = (item, rest.remove(0)).map(it => plot(it, 100%))
      floating(grid(columns: (1fr, 1fr), gutter: 1.5em, ..pair))
    } else {
      let shape = aspect(item)
      floating(plot(item, calc.min(100%, 55% * calc.max(shape, 1), 90% * shape)))
    }
  }
}

// A column's cells, with its numbers in boxes of one width and their decimal points in line.
#let on-the-point(cells, wholes, size) = {
  let width(it) = measure(text(size: size, it)).width / size
  let numbers = range(cells.len()).filter(row => wholes.at(row) != none)
  let before = calc.max(0, ..numbers.map(row => width(wholes.at(row))))
  let indent(row) = before - width(wholes.at(row))
  let total = calc.max(0, ..numbers.map(row => indent(row) + width(cells.at(row))))
  for row in numbers {
    let after = total - indent(row) - width(cells.at(row))
    cells.at(row) = box(cells.at(row), inset: (left: indent(row) * 1em, right: after * 1em))
  }
  cells
}

// Columns of prose wrap, the others keep their width, and the type shrinks until all fit.
#let data-table(name, columns, headed, caption, ..cells) = layout(space => {
  let size = 0.92 * text.size
  let given = cells.pos().chunks(columns.len())
  let aligned = columns.enumerate().map(((index, it)) => on-the-point(given.map(row => row.at(index)), it.wholes, size))
  let rows = range(given.len()).map(index => aligned.map(column => column.at(index)))
  let padding = 0.5
  let natural = range(columns.len()).map(index => {
    let column = stack(..rows.map(row => row.at(index)))
    measure(text(size: size, column)).width + (2 * padding + 0.1) * size
  })
  let least = columns.zip(natural).map(((it, width)) => if it.wraps { calc.min(width, 3cm) } else { width })
  let scale = calc.min(1, space.width / least.sum())
  // The columns of prose share what is left, by how much text each holds.
  let widths = least.map(width => width * scale)
  let prose = range(columns.len()).filter(index => columns.at(index).wraps)
  let amount = range(columns.len()).map(index => if index in prose {
    calc.sqrt(rows.map(row => measure(row.at(index)).width.pt()).sum())
  })
  for _ in prose {
    let open = prose.filter(index => widths.at(index) < natural.at(index) * scale)
    let (free, total) = (space.width - widths.sum(), open.map(index => amount.at(index)).sum(default: 0))
    for index in open {
      widths.at(index) = calc.min(natural.at(index) * scale, widths.at(index) + free * amount.at(index) / total)
    }
  }
  let body = {
    set text(size: size * scale, hyphenate: false)
    set par(justify: false, leading: 0.5em)
    // The outer rules belong to the block, so that they close the table on every page.
    block(stroke: (y: 0.8pt), inset: (y: 0.1em), table(
      columns: widths,
      align: columns.map(it => it.align),
      inset: (x: padding * 1em, y: 0.42em),
      stroke: none,
      ..if headed { (table.header(..rows.first(), table.hline(stroke: 0.4pt)),) },
      ..rows.slice(int(headed)).flatten(),
    ))
  }
  let long = measure(body, width: space.width).height > text-height / 3
  show figure: set block(breakable: long)
  block(width: 100%, breakable: long, inset: (y: 0.5em), if caption == none {
    align(center, body)
  } else {
    labelled(name, figure(body, caption: caption, kind: table))
  })
})

#let listing(is-diff, lines) = block(width: 100%, fill: luma(246), inset: 0.7em, {
  set par(justify: false, leading: 0.45em)
  raw(lines.join("\n"), block: true, lang: if is-diff { "diff" })
})

#let cited(number) = link(label("reference-" + str(number)), str(number))

#let standing(resolved, remark) = text(
  size: 0.9em,
  fill: if resolved { luma(90) } else { rgb("a3271c") },
  "[" + remark + "]",
)

#let reference-list(..entries) = if entries.pos().len() > 0 {
  place.flush()
  heading(numbering: none)[References]
  block(sticky: true, emph[A model cited these. Each ends with whether it was checked against INSPIRE-HEP, and what was found.])
  set text(size: 0.92em)
  set par(justify: false)
  grid(
    columns: (auto, 1fr),
    align: (right, left),
    gutter: 0.8em,
    ..entries
      .pos()
      .enumerate(start: 1)
      .map(((number, entry)) => ([#box[\[#number\]]#label("reference-" + str(number))], entry))
      .flatten(),
  )
}

#let appendices(body) = if job.closing != "" {
  place.flush()
  block(above: 2.5em, sticky: true, width: 100%, stroke: (top: 0.8pt), inset: (top: 0.8em), emph[
    The appendices below were written by attobarn, the program that ran the agents, from its records.
  ])
  counter(heading).update(0)
  set heading(numbering: "A.1", supplement: [Appendix])
  set text(size: 9pt)
  body
}

#let people(byline) = {
  text(size: 11.5pt, byline.authors.map(it => box[#it.name#if it.marks != () { super(it.marks.map(str).join(",")) }]).join(", "))
  parbreak()
  text(size: 9pt, byline.affiliations.enumerate(start: 1).map(((number, it)) => super(str(number)) + emph(it)).join(linebreak()))
}

// Only the difference of two versions strikes out and underlines. Typst does neither to math.
#let ruled(colour, height, it) = {
  set text(fill: colour)
  show math.equation.where(block: false): formula => context box({
    place(dy: height * measure(formula).height, line(length: measure(formula).width, stroke: 0.5pt + colour))
    formula
  })
  it
}

#let note(plain-title, title, abstract, body) = {
  // With no date in it, the same input gives the same bytes.
  set document(title: plain-title, author: job.byline.at("authors", default: ()).map(it => it.name), date: none)
  set page(
    paper: "a4",
    margin: (x: 2.5cm, y: (29.7cm - text-height) / 2),
    header: context {
      set text(size: 8.5pt, fill: luma(90))
      set par(justify: false)
      let sides = if here().page() > 1 { (job.label, job.date) } else { (none, none) }
      let mark = text(size: 10pt, weight: "bold", fill: rgb("a3271c"), job.mark)
      grid(columns: (1fr, auto, 1fr), align: (left + bottom, bottom, right + bottom), sides.first(), mark, sides.last())
    },
    footer: context align(center, text(size: 9.5pt, counter(page).display())),
  )
  set text(font: ("New Computer Modern", "New Computer Modern Math", "Libertinus Serif"), size: 10.5pt, lang: "en")
  set par(justify: true, leading: 0.62em, spacing: 1.05em)
  set list(indent: 1em)
  set enum(indent: 1em)
  set heading(numbering: "1.1")
  set math.equation(numbering: "(1)")
  // pandoc writes \boxed as an equation inside the equation.
  show box: set math.equation(numbering: none)
  show heading: set block(above: 1.6em, below: 0.9em)
  show heading: set par(justify: false)
  show heading: it => block(sticky: true, {
    if it.numbering != none { counter(heading).display(it.numbering) + h(0.9em) }
    it.body
  })
  show link: set text(fill: link-colour)
  show ref: set text(fill: link-colour)
  show strike: ruled.with(rgb("a3271c"), 0.6)
  show underline: ruled.with(link-colour, 1.2)
  show figure.where(kind: image): set block(spacing: 1.6em)
  show figure.where(kind: table): set figure.caption(position: top)
  show figure.caption: it => block(sticky: it.position == top, {
    set text(size: 0.92em)
    set align(left)
    if it.numbering != none [*#it.supplement~#context it.counter.display(it.numbering):* ]
    it.body
  })
  // Hashes and other very long words may break after every fourth character.
  show regex("[0-9A-Za-z_]{29,}"): it => it.text.clusters().chunks(4).map(part => box(part.join())).join()

  align(center, {
    set par(justify: false)
    show math.equation: box
    text(size: 18pt, weight: "bold", hyphenate: false, title)
    v(0.2cm)
    if "authors" in job.byline {
      people(job.byline)
      parbreak()
    }
    if "collaboration" in job.byline {
      text(size: 11.5pt, job.byline.collaboration)
      parbreak()
    }
    text(size: 11.5pt)[#job.label #h(1.5em) #job.date]
    if job.signed != "" {
      parbreak()
      text(size: 11.5pt, weight: "bold", hyphenate: false, job.signed)
    }
  })
  v(0.4cm)
  pad(x: 1.2cm, {
    align(center, strong[Abstract])
    text(size: 10pt, abstract)
  })
  v(0.3cm)
  if job.status != "" { align(center, text(size: 9pt, job.status)) }
  if job.notices.len() > 0 {
    block(width: 100%, stroke: 0.7pt + rgb("a33"), fill: rgb("fdf6f3"), inset: 0.9em, {
      set text(size: 9.5pt)
      for notice in job.notices { par(notice) }
    })
  }
  show outline.entry.where(level: 1): set block(above: 0.7em)
  show outline.entry.where(level: 1): set text(weight: "bold")
  show outline.entry.where(level: 1): set outline.entry(fill: none)
  if job.contents {
    block(above: 2em, {
      show link: set text(fill: black)
      set text(size: 9.5pt)
      context outline(depth: if query(heading).filter(it => it.level <= 2).len() > 20 { 1 } else { 2 }, indent: 1.4em)
      [#metadata(none) <end-of-contents>]
    })
    // If the contents run over, the text follows them at once.
    context if query(<end-of-contents>).all(it => it.location().page() == 1) { pagebreak(weak: true) }
  }
  body
}

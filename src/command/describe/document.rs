//! A page of the manual, and its two renderings: for a terminal and as Markdown.

const COLUMNS: usize = 100;

/// One piece of a page. Its texts are Markdown, which reads well enough on a terminal too.
#[derive(Clone, PartialEq)]
pub enum Block {
    /// A heading, and its level from 1.
    Heading(usize, String),
    Paragraph(String),
    Terms(Vec<Term>),
    Toml(String),
}

/// A name and what it means.
#[derive(Clone, Default, PartialEq)]
pub struct Term {
    pub name: String,
    /// What sort of thing it is, in a few words.
    pub note: String,
    pub meaning: String,
    /// Its choices or members.
    pub parts: Vec<Term>,
}

/// `blocks` for a terminal.
pub fn text(blocks: &[Block]) -> String {
    let show = |block: &Block| match block {
        Block::Heading(_, title) => format!("{}\n", title.replace('`', "")),
        Block::Paragraph(text) => wrap(text, 2),
        Block::Terms(terms) => text_terms(terms, 2),
        Block::Toml(code) => code.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect(),
    };
    blocks.iter().map(show).collect::<Vec<_>>().join("\n")
}

fn text_terms(terms: &[Term], indent: usize) -> String {
    let show = |Term { name, note, meaning, parts }: &Term| {
        let note = if note.is_empty() { String::new() } else { format!(" ({note})") };
        wrap(&format!("{name}{note}"), indent) + &wrap(meaning, indent + 4) + &text_terms(parts, indent + 4)
    };
    terms.iter().map(show).collect()
}

fn wrap(text: &str, indent: usize) -> String {
    let (mut out, mut width) = (String::new(), 0);
    for word in text.split_whitespace() {
        let length = word.chars().count();
        if width == 0 || width + 1 + length > COLUMNS {
            out += &format!("\n{:indent$}", "");
            width = indent;
        } else {
            out.push(' ');
            width += 1;
        }
        out += word;
        width += length;
    }
    out.strip_prefix('\n').map_or_else(String::new, |lines| format!("{lines}\n"))
}

/// `blocks` as Markdown.
pub fn markdown(blocks: &[Block]) -> String {
    let show = |block: &Block| match block {
        Block::Heading(level, title) => format!("{} {title}\n", "#".repeat(*level)),
        Block::Paragraph(text) => format!("{text}\n"),
        Block::Terms(terms) => markdown_terms(terms, 0),
        Block::Toml(code) => format!("```toml\n{}\n```\n", code.trim_end()),
    };
    blocks.iter().map(show).collect::<Vec<_>>().join("\n")
}

fn markdown_terms(terms: &[Term], indent: usize) -> String {
    let show = |Term { name, note, meaning, parts }: &Term| {
        let note = if note.is_empty() { String::new() } else { format!(" ({note})") };
        let meaning = if meaning.is_empty() { String::new() } else { format!(": {meaning}") };
        format!("{:indent$}- `{name}`{note}{meaning}\n{}", "", markdown_terms(parts, indent + 2))
    };
    terms.iter().map(show).collect()
}

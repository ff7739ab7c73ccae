//! Finds the comments between a document's tokens, and decides as go-yaml v3 does what each belongs to.

use std::collections::VecDeque;
use std::ops::Range;

use crate::events::{self, Token};
use crate::{MAX_DEPTH, Style};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    /// Above what follows.
    Head,
    /// Above the dash of an item that is a map or a list.
    Item,
    /// At the end of a line.
    Line,
    /// Below what precedes.
    Foot,
}

pub struct Comment {
    pub sort: Sort,
    /// One or more lines. A blank line between or after them is an empty one.
    pub text: String,
    /// It goes to the first node that reaches past this offset.
    pub due: usize,
}

#[derive(Default)]
pub struct Comments {
    pub queue: VecDeque<Comment>,
    /// For each block map, in the order in which they end, the offset that its end reaches.
    pub map_ends: VecDeque<usize>,
}

/// Comment lines that stay together.
struct Paragraph {
    text: String,
    column: usize,
    /// The end is that of the blank line, or the start of the text, that cut it off.
    range: Range<usize>,
}

/// The token before a gap.
#[derive(Clone)]
struct Previous {
    token: Token,
    range: Range<usize>,
    /// Where the token before it starts.
    before: usize,
}

#[derive(Default)]
struct Scanner<'a> {
    source: &'a str,
    text: &'a str,
    first_line_end: usize,
    /// The column of each open block, and whether it is a map.
    blocks: Vec<(usize, bool)>,
    /// Of the last gap.
    paragraphs: Vec<Paragraph>,
    /// How far the blocks that end in the last gap have reached.
    reach: usize,
    document_ends: bool,
    found: Comments,
}

impl Comments {
    pub fn find(source: &str) -> Self {
        // Each sort of line break becomes an LF at the same offset. CRLF becomes two, since go-yaml takes it for a
        // blank line after a comment.
        let text = &source.replace('\r', "\n").replace(['\u{2028}', '\u{2029}'], "  \n");
        let mut scanner =
            Scanner { source, text, first_line_end: text.find('\n').unwrap_or(text.len()), ..Scanner::default() };
        let (mut previous, mut scanned) = (Previous { token: Token::Boundary, range: 0..0, before: 0 }, 0);
        let mut tokens = events::tokens(source.as_bytes()).peekable();
        let (mut above_dash, mut depth) = (None, 0);
        while let Some((token, range)) = tokens.next() {
            if range.start > scanned {
                scanner.gap(&previous, range.start, token);
                let last = scanner.found.queue.back().filter(|last| last.sort == Sort::Head && last.due >= scanned);
                above_dash = last.map(|_| scanner.found.queue.len() - 1);
            }
            scanned = scanned.max(range.end);
            depth += isize::from(matches!(token, Token::BlockStart { .. } | Token::FlowStart));
            depth -= isize::from(matches!(token, Token::BlockEnd | Token::FlowEnd));
            // Only what follows the document can be this deep, since that was not checked. A refusal of memory
            // fails the whole build.
            if depth.unsigned_abs() > MAX_DEPTH || memory::reserve(0).is_err() {
                break;
            }
            match token {
                Token::BlockStart { map } => scanner.blocks.push((scanner.column(range.start), map)),
                Token::BlockEnd => scanner.end_block(range.start),
                Token::Boundary if previous.token != Token::Boundary => break,
                Token::Key if range.is_empty() => {}
                _ => {
                    if let (Token::Dash, Some(head), Some((Token::BlockStart { .. }, item))) =
                        (token, above_dash.take(), tokens.peek())
                    {
                        let head = &mut scanner.found.queue[head];
                        (head.sort, head.due) = (Sort::Item, item.start);
                    }
                    if matches!(token, Token::Scalar(Style::Literal | Style::Folded)) {
                        scanner.line_comment(range.start, range.start);
                    }
                    previous = Previous { token, range, before: previous.range.start };
                }
            }
        }
        scanner.found
    }
}

impl Scanner<'_> {
    fn column(&self, offset: usize) -> usize {
        self.text.as_bytes()[..offset].iter().rev().take_while(|&&byte| byte != b'\n').count()
    }

    /// Notes the comment on the rest of the line, and gives the end of that line.
    fn line_comment(&mut self, from: usize, due: usize) -> usize {
        let rest = self.text[from..].split('\n').next().unwrap_or_default();
        if let Some(start) = rest.find('#') {
            let text = rest[start..].to_owned();
            self.found.queue.push_back(Comment { sort: Sort::Line, text, due });
        }
        from + rest.len()
    }

    /// Reads the white space and comments from one token up to the next, which starts at `end`.
    fn gap(&mut self, previous: &Previous, end: usize, next: Token) {
        let mut start = previous.range.end;
        self.paragraphs.clear();
        self.reach = start;
        let owner =
            if matches!(previous.token, Token::Colon | Token::Comma) { previous.before } else { previous.range.start };
        let takes_line_comment =
            !matches!(previous.token, Token::Dash | Token::Boundary | Token::Scalar(Style::Literal | Style::Folded));
        let commented = self.text[start..end].trim_start_matches([' ', '\t']).starts_with('#');
        if takes_line_comment && commented {
            start = self.line_comment(start, owner);
        }
        let Some(first) = self.text[start..end].find('#').map(|at| start + at) else { return };
        let space = &self.source[self.source[..first].trim_ascii_end().len()..first];
        let breaks = space.matches(['\n', '\r']).count() - space.matches("\r\n").count();
        // go-yaml looks for a foot only once it is past the first line, and it reads on beyond a scalar without quotes.
        let past_first_line = start > self.first_line_end
            || matches!(previous.token, Token::Scalar(Style::Plain | Style::Literal | Style::Folded)) && !commented;
        let foot_line = past_first_line && breaks == 1 && previous.token != Token::Colon;
        let due = if previous.token == Token::Colon { previous.range.start } else { owner };
        self.split(first..end, due, breaks <= 1, foot_line, next);
    }

    /// Cuts a run of comment lines into feet and at most one head.
    ///
    /// A paragraph is a foot if what follows it is further left than the open block, or if the run's first blank line
    /// follows it and it is either that far left itself or `directly_below` a value.
    fn split(&mut self, run: Range<usize>, mut due: usize, mut unbroken: bool, mut directly_below: bool, next: Token) {
        let indent = self.blocks.last().map_or(0, |block| block.0);
        let (mut open, mut offset): (Option<Paragraph>, usize) = (None, run.start);
        let mut lines = self.text[run.clone()].split('\n').peekable();
        let mut count = 0;
        while let Some(line) = lines.next() {
            let (comment, last) = (line.trim_start(), lines.peek().is_none());
            let at = offset + line.len() - line.trim_start().len();
            offset += line.len() + 1;
            let column = self.column(at);
            let blank = comment.is_empty() && (!last || run.end == self.text.len());
            let closes_flow = last && next == Token::FlowEnd;
            if let Some(paragraph) = &mut open {
                let outdented = paragraph.column < indent;
                let is_foot = match blank || closes_flow {
                    true => closes_flow || unbroken && (directly_below || outdented),
                    false => column < indent && column != paragraph.column,
                };
                if is_foot {
                    let own = if (blank || closes_flow) && outdented { paragraph.range.start } else { due };
                    self.close(open.take(), Sort::Foot, own, at);
                    // go-yaml loses count of a line here.
                    (due, directly_below) = (at, directly_below && count == 1);
                } else if blank && !last && !paragraph.text.ends_with('\n') {
                    paragraph.text.push('\n');
                }
            }
            unbroken &= !blank;
            match &mut open {
                _ if comment.is_empty() => continue,
                Some(paragraph) => paragraph.text.extend(["\n", comment]),
                None => open = Some(Paragraph { text: comment.to_owned(), column, range: at..at }),
            }
            count += 1;
            if last {
                // The text ends without a line break, which counts as a blank line.
                let ends = open.take_if(|paragraph| unbroken && (directly_below || paragraph.column < indent));
                let own =
                    ends.as_ref().filter(|paragraph| paragraph.column < indent).map(|paragraph| paragraph.range.start);
                self.close(ends, Sort::Foot, own.unwrap_or(due), run.end);
            }
        }
        let start = open.as_ref().map_or(0, |paragraph| paragraph.range.start);
        self.close(open, Sort::Head, start, run.end);
    }

    fn close(&mut self, paragraph: Option<Paragraph>, sort: Sort, due: usize, end: usize) {
        if let Some(mut paragraph) = paragraph {
            self.found.queue.push_back(Comment { sort, text: std::mem::take(&mut paragraph.text), due });
            paragraph.range.end = end;
            self.paragraphs.push(paragraph);
        }
    }

    /// A block ends at the first paragraph in its own column, so that it takes that foot and those above.
    fn end_block(&mut self, next: usize) {
        let Some((column, map)) = self.blocks.pop() else { return };
        // Blocks that only the end of the document closes start their search anew, from there.
        let anew = column <= self.column(next) && !std::mem::replace(&mut self.document_ends, true);
        let in_sight = !anew || self.paragraphs.last().is_some_and(|last| last.range.end + 1 >= next);
        let own = self.paragraphs.iter().find(|paragraph| paragraph.column == column).filter(|_| in_sight);
        self.reach = self.reach.max(own.map_or(if anew { next } else { 0 }, |own| own.range.start + 1));
        if map {
            self.found.map_ends.push_back(self.reach);
        }
    }
}

//! A safe face on libyaml's event parser. All use of its raw API is in this file.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::ops::Range;

use libyaml_rs as sys;

use super::Style;

pub enum Event<'a> {
    Scalar {
        text: &'a [u8],
        style: Style,
        tag: Option<&'a [u8]>,
        anchor: Option<&'a [u8]>,
    },
    Alias(&'a [u8]),
    Open {
        map: bool,
        flow: bool,
        tag: Option<&'a [u8]>,
        anchor: Option<&'a [u8]>,
    },
    Close,
    DocumentEnd,
    StreamEnd,
    /// The start of the stream or of a document.
    Start,
}

/// The tokens that decide where a comment belongs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Token {
    BlockStart {
        map: bool,
    },
    BlockEnd,
    FlowStart,
    FlowEnd,
    Dash,
    Colon,
    Comma,
    /// Where a key starts.
    Key,
    Scalar(Style),
    /// The start or end of the stream or of a document.
    Boundary,
    Other,
}

/// The tokens of the text, up to any syntax error, with the bytes that each covers.
pub fn tokens(input: &[u8]) -> impl Iterator<Item = (Token, Range<usize>)> {
    let scanner = Events::new(input);
    std::iter::from_fn(move || scanner.scan())
}

/// A syntax error. Lines count from 0 and offsets are bytes.
pub struct Fault {
    pub problem: String,
    pub line: usize,
    pub offset: usize,
    /// What was being read, and the line and offset where that began.
    pub context: Option<(String, usize, usize)>,
}

pub struct Events<'input> {
    /// libyaml keeps a pointer to the parser inside it, so it lives on the heap behind a raw pointer.
    parser: *mut sys::yaml_parser_t,
    /// Zeroed, or the last event, whose strings the caller may be borrowing.
    event: MaybeUninit<sys::yaml_event_t>,
    input: &'input [u8],
    /// Null, or what the parser reads from in place of `input`. libyaml keeps this pointer too.
    stream: *mut Stream<'input>,
}

struct Stream<'input> {
    reader: &'input mut (dyn Read + 'input),
    error: Option<io::Error>,
}

impl<'input> Events<'input> {
    pub fn new(input: &'input [u8]) -> Self {
        let parser = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast::<sys::yaml_parser_t>();
        // SAFETY: `parser` is valid for writes, and initialising it cannot fail short of aborting for lack of memory.
        // The input outlives `Self`.
        unsafe {
            let _ = sys::yaml_parser_initialize(parser);
            sys::yaml_parser_set_input_string(parser, input.as_ptr(), input.len() as u64);
        }
        Self { parser, event: MaybeUninit::zeroed(), input, stream: std::ptr::null_mut() }
    }

    /// Reads its input piece by piece. A fault in the encoding is reported on the first line.
    pub fn from_reader(reader: &'input mut (dyn Read + 'input)) -> Self {
        let parser = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast::<sys::yaml_parser_t>();
        let stream = Box::into_raw(Box::new(Stream { reader, error: None }));
        // SAFETY: as in `new`. `stream` is what `read_stream` expects, and is released after the parser.
        unsafe {
            let _ = sys::yaml_parser_initialize(parser);
            sys::yaml_parser_set_input(parser, read_stream, stream.cast());
        }
        Self { parser, event: MaybeUninit::zeroed(), input: &[], stream }
    }

    /// The failure of the reader, if that is what caused the last fault.
    pub fn take_read_error(&mut self) -> Option<io::Error> {
        // SAFETY: the pointer is null or valid, and the parser uses it only during a call that borrows `self`.
        unsafe { self.stream.as_mut() }?.error.take()
    }

    /// The next event and its line, counted from 0.
    pub fn read(&mut self) -> Result<(Event<'_>, usize), Fault> {
        let event = self.event.as_mut_ptr();
        // SAFETY: the parser is initialised and the event is zeroed or filled by libyaml. Each arm reads the member
        // of the union that the type names. The strings live until the next call, which needs `&mut self` again.
        unsafe {
            sys::yaml_event_delete(event);
            if sys::yaml_parser_parse(self.parser, event).fail {
                return Err(self.fault());
            }
            let data = &(*event).data;
            let converted = match (*event).type_ {
                sys::YAML_SCALAR_EVENT => Event::Scalar {
                    text: std::slice::from_raw_parts(data.scalar.value, data.scalar.length as usize),
                    style: style(data.scalar.style),
                    tag: c_string(data.scalar.tag),
                    anchor: c_string(data.scalar.anchor),
                },
                sys::YAML_ALIAS_EVENT => Event::Alias(c_string(data.alias.anchor).unwrap_or_default()),
                sys::YAML_SEQUENCE_START_EVENT => Event::Open {
                    map: false,
                    flow: data.sequence_start.style == sys::YAML_FLOW_SEQUENCE_STYLE,
                    tag: c_string(data.sequence_start.tag),
                    anchor: c_string(data.sequence_start.anchor),
                },
                sys::YAML_MAPPING_START_EVENT => Event::Open {
                    map: true,
                    flow: data.mapping_start.style == sys::YAML_FLOW_MAPPING_STYLE,
                    tag: c_string(data.mapping_start.tag),
                    anchor: c_string(data.mapping_start.anchor),
                },
                sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => Event::Close,
                sys::YAML_STREAM_START_EVENT | sys::YAML_DOCUMENT_START_EVENT => Event::Start,
                sys::YAML_DOCUMENT_END_EVENT => Event::DocumentEnd,
                _ => Event::StreamEnd,
            };
            Ok((converted, (*event).start_mark.line as usize))
        }
    }

    /// The bytes of the input that the last event covers. A byte order mark is not counted.
    pub fn range(&self) -> Range<usize> {
        // SAFETY: the event is zeroed, which is the empty event, or filled by libyaml.
        let event = unsafe { self.event.assume_init_ref() };
        event.start_mark.index as usize..event.end_mark.index as usize
    }

    /// Not to be mixed with [`Events::read`] on one parser.
    fn scan(&self) -> Option<(Token, Range<usize>)> {
        let mut token = MaybeUninit::<sys::yaml_token_t>::zeroed();
        let token = token.as_mut_ptr();
        // SAFETY: the parser is initialised, and the token is zeroed or filled by libyaml. The scalar member of the
        // union is read only for a scalar, and nothing borrowed outlives the deletion.
        unsafe {
            if sys::yaml_parser_scan(self.parser, token).fail {
                return None;
            }
            let kind = match (*token).type_ {
                sys::YAML_NO_TOKEN => return None,
                sys::YAML_BLOCK_MAPPING_START_TOKEN => Token::BlockStart { map: true },
                sys::YAML_BLOCK_SEQUENCE_START_TOKEN => Token::BlockStart { map: false },
                sys::YAML_BLOCK_END_TOKEN => Token::BlockEnd,
                sys::YAML_FLOW_MAPPING_START_TOKEN | sys::YAML_FLOW_SEQUENCE_START_TOKEN => Token::FlowStart,
                sys::YAML_FLOW_MAPPING_END_TOKEN | sys::YAML_FLOW_SEQUENCE_END_TOKEN => Token::FlowEnd,
                sys::YAML_BLOCK_ENTRY_TOKEN => Token::Dash,
                sys::YAML_VALUE_TOKEN => Token::Colon,
                sys::YAML_FLOW_ENTRY_TOKEN => Token::Comma,
                sys::YAML_KEY_TOKEN => Token::Key,
                sys::YAML_SCALAR_TOKEN => Token::Scalar(style((*token).data.scalar.style)),
                sys::YAML_STREAM_START_TOKEN
                | sys::YAML_VERSION_DIRECTIVE_TOKEN
                | sys::YAML_TAG_DIRECTIVE_TOKEN
                | sys::YAML_STREAM_END_TOKEN
                | sys::YAML_DOCUMENT_START_TOKEN
                | sys::YAML_DOCUMENT_END_TOKEN => Token::Boundary,
                _ => Token::Other,
            };
            let range = (*token).start_mark.index as usize..(*token).end_mark.index as usize;
            sys::yaml_token_delete(token);
            Some((kind, range))
        }
    }

    fn fault(&self) -> Fault {
        // SAFETY: the parser is initialised, and its messages are static C strings or null.
        let (parser, problem, context) = unsafe {
            let parser = &*self.parser;
            (parser, c_string(parser.problem.cast()), c_string(parser.context.cast()))
        };
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (line, offset) = if parser.error == sys::YAML_READER_ERROR {
            let offset = parser.problem_offset as usize;
            (self.input.iter().take(offset).filter(|&&byte| byte == b'\n').count(), offset)
        } else {
            (parser.problem_mark.line as usize, parser.problem_mark.index as usize)
        };
        let start = parser.context_mark;
        let context = context.map(|context| (text(context), start.line as usize, start.index as usize));
        Fault { problem: text(problem.unwrap_or_default()), line, offset, context }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: all were set up when `self` was made and are released only here.
        unsafe {
            sys::yaml_event_delete(self.event.as_mut_ptr());
            sys::yaml_parser_delete(self.parser);
            drop(Box::from_raw(self.parser.cast::<MaybeUninit<sys::yaml_parser_t>>()));
            if !self.stream.is_null() {
                drop(Box::from_raw(self.stream));
            }
        }
    }
}

/// libyaml's read handler, which returns 1 for success.
///
/// # Safety
/// `stream` points to a `Stream`, `buffer` to `size` writable bytes, and `count` to a writable number.
unsafe fn read_stream(stream: *mut std::ffi::c_void, buffer: *mut u8, size: u64, count: *mut u64) -> i32 {
    unsafe {
        let stream = &mut *stream.cast::<Stream>();
        buffer.write_bytes(0, size as usize);
        match stream.reader.read(std::slice::from_raw_parts_mut(buffer, size as usize)) {
            Ok(read) => *count = size.min(read as u64),
            Err(error) => stream.error = Some(error),
        }
        i32::from(stream.error.is_none())
    }
}

/// # Safety
/// `pointer` is null, or a C string that lives for `'a`.
unsafe fn c_string<'a>(pointer: *const u8) -> Option<&'a [u8]> {
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer.cast()) }.to_bytes())
}

fn style(style: sys::yaml_scalar_style_t) -> Style {
    match style {
        sys::YAML_SINGLE_QUOTED_SCALAR_STYLE => Style::Single,
        sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE => Style::Double,
        sys::YAML_LITERAL_SCALAR_STYLE => Style::Literal,
        sys::YAML_FOLDED_SCALAR_STYLE => Style::Folded,
        _ => Style::Plain,
    }
}

//! A file's bytes as text, a piece at a time.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, UTF_8};

use super::{MOST_ROW_BYTES, Options, is_zipped, name, unreadable};
use crate::{Error, Result};

const PIECE: usize = 256 << 10;

pub struct Text<'a> {
    path: &'a Path,
    reader: Box<dyn Read>,
    decoder: Decoder,
    bytes: Vec<u8>,
    /// What has been decoded and not yet used, and the number of the line on which it starts.
    pub piece: String,
    pub line: u64,
    /// Whether the piece reaches the end of the file.
    pub is_last: bool,
}

impl<'a> Text<'a> {
    /// Reads the first `size` bytes, so that a file which is growing gives the same rows each time.
    pub fn open(path: &'a Path, size: u64, options: &Options) -> Result<Self> {
        let file = File::open(path).map_err(|error| unreadable(path, error))?.take(size);
        let reader: Box<dyn Read> =
            if is_zipped(path) { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
        let decoder = options.encoding.unwrap_or(UTF_8).new_decoder();
        let mut text = Self { path, reader, decoder, bytes: Vec::new(), piece: String::new(), line: 1, is_last: false };
        text.advance(0)?;
        if text.piece.lines().next().is_some_and(|line| line.contains('\0')) {
            return Err(text.misencoded(1, "utf-16le"));
        }
        Ok(text)
    }

    /// Drops the first `used` bytes of the piece, and adds more of the file.
    pub fn advance(&mut self, used: usize) -> Result<()> {
        self.piece.drain(..used);
        if self.piece.len() > MOST_ROW_BYTES {
            let long = format!("the row at line {} is longer than {} MB", self.line, MOST_ROW_BYTES >> 20);
            return Err(unreadable(self.path, long).help("look for a quote that is never closed"));
        }
        // A long row is looked at again each time that it has doubled. Growing by steps would leave copies behind.
        if self.piece.len() > 4 * PIECE {
            self.piece.reserve_exact(MOST_ROW_BYTES + 4 * PIECE - self.piece.len());
        }
        let goal = (2 * self.piece.len()).min(MOST_ROW_BYTES);
        self.decode_more()?;
        while self.piece.len() <= goal && !self.is_last {
            self.decode_more()?;
        }
        Ok(())
    }

    fn decode_more(&mut self) -> Result<()> {
        self.bytes.clear();
        let read = self.reader.by_ref().take(PIECE as u64).read_to_end(&mut self.bytes);
        self.is_last = read.map_err(|error| unreadable(self.path, error))? < PIECE;
        self.piece.reserve(self.decoder.max_utf8_buffer_length_without_replacement(self.bytes.len()).unwrap_or(0));
        match self.decoder.decode_to_string_without_replacement(&self.bytes, &mut self.piece, self.is_last).0 {
            DecoderResult::InputEmpty => Ok(()),
            _ => Err(self.misencoded(self.line + line_breaks(&self.piece), "windows-1252")),
        }
    }

    fn misencoded(&self, line: u64, likely: &str) -> Error {
        Error::invalid(format!("{} line {line} is not {}", name(self.path), self.decoder.encoding().name()))
            .help(format!("set encoding, for example to \"{likely}\", or save the file as UTF-8"))
    }

    /// Passes over one line, and says whether there was one.
    pub fn skip_line(&mut self) -> Result<bool> {
        loop {
            match split_line(&self.piece, self.is_last) {
                Some((_, rest)) => {
                    self.piece.drain(..self.piece.len() - rest.len());
                    self.line += 1;
                    return Ok(true);
                }
                None if self.is_last => return Ok(false),
                None => self.advance(0)?,
            }
        }
    }
}

/// The first line of `text` and what follows its end, if the whole of it is there.
pub fn split_line(text: &str, is_last: bool) -> Option<(&str, &str)> {
    let Some(end) = memchr::memchr2(b'\n', b'\r', text.as_bytes()) else {
        return (is_last && !text.is_empty()).then_some((text, ""));
    };
    Some((&text[..end], &text[end + break_length(&text.as_bytes()[end..], is_last)?..]))
}

/// The length of the line break that `bytes` start with, unless more of it may follow.
#[inline]
pub fn break_length(bytes: &[u8], is_last: bool) -> Option<usize> {
    match bytes {
        [b'\r', b'\n', ..] => Some(2),
        [] | [b'\r'] if !is_last => None,
        _ => Some(bytes.len().min(1)),
    }
}

pub fn line_breaks(text: &str) -> u64 {
    let bytes = text.as_bytes();
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n")).count() as u64
}

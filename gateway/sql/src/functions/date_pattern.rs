//! Java's patterns for dates and times, such as `yyyy-MM-dd`, in English.

use std::fmt::Write;

use chrono::{DateTime, Datelike, FixedOffset, Month, NaiveDate, NaiveDateTime, Timelike, Weekday};
use howdah_common::{Error, Result};

use crate::error::unsupported;

enum PatternPart<'a> {
    Text(&'a str),
    /// A letter, and how many times it is repeated.
    Field(char, usize),
}

fn parts(mut pattern: &str) -> impl Iterator<Item = PatternPart<'_>> {
    std::iter::from_fn(move || {
        let first = pattern.chars().next()?;
        let (part, rest) = match first {
            '\'' => match pattern[1..].split_once('\'') {
                Some(("", rest)) => (PatternPart::Text("'"), rest),
                Some((text, rest)) if !rest.starts_with('\'') => (PatternPart::Text(text), rest),
                _ => (PatternPart::Field(first, 1), ""),
            },
            'a'..='z' | 'A'..='Z' | '[' | ']' | '{' | '}' | '#' => {
                let rest = pattern.trim_start_matches(first);
                (PatternPart::Field(first, pattern.len() - rest.len()), rest)
            }
            _ => (PatternPart::Text(&pattern[..first.len_utf8()]), &pattern[first.len_utf8()..]),
        };
        pattern = rest;
        Some(part)
    })
}

fn refusal(letter: char, width: usize, pattern: &str) -> Error {
    unsupported(format!("`{}` in the date pattern `{pattern}`", letter.to_string().repeat(width)))
}

enum Printed {
    Number(u32),
    ByStrftime(&'static str),
}

pub fn format(moment: DateTime<FixedOffset>, pattern: &str) -> Result<String> {
    let mut out = String::new();
    for part in parts(pattern) {
        let (letter, width) = match part {
            PatternPart::Text(text) => {
                out.push_str(text);
                continue;
            }
            PatternPart::Field(letter, width) => (letter, width),
        };
        let is_utc = moment.offset().local_minus_utc() == 0;
        // American weeks: the first is the one that holds 1 January, and each ends on Saturday.
        let week_end =
            moment.date_naive().week(Weekday::Sun).checked_last_day().unwrap_or_default();
        let printed = match (letter, width) {
            ('Y', 4) => Printed::Number(week_end.year() as u32),
            ('w', 1..=2) => Printed::Number(week_end.ordinal0() / 7 + 1),
            ('y' | 'u', 2) => Printed::Number(moment.year().rem_euclid(100) as u32),
            ('y' | 'u', _) if (1..=9999).contains(&moment.year()) => {
                Printed::Number(moment.year() as u32)
            }
            ('M', 1..=2) => Printed::Number(moment.month()),
            ('d', 1..=2) => Printed::Number(moment.day()),
            ('D', 1..=3) => Printed::Number(moment.ordinal()),
            ('Q', 1..=2) => Printed::Number(moment.quarter()),
            ('H', 1..=2) => Printed::Number(moment.hour()),
            ('h', 1..=2) => Printed::Number(moment.hour12().1),
            ('m', 1..=2) => Printed::Number(moment.minute()),
            ('s', 1..=2) => Printed::Number(moment.second()),
            ('S', 1..=9) => Printed::Number(moment.nanosecond() / 10u32.pow(9 - width as u32)),
            ('M', 3) => Printed::ByStrftime("%b"),
            ('M', 4) => Printed::ByStrftime("%B"),
            ('E', 1..=3) => Printed::ByStrftime("%a"),
            ('E', 4) => Printed::ByStrftime("%A"),
            ('a', 1) => Printed::ByStrftime("%p"),
            ('X', 1..=3) if is_utc => Printed::ByStrftime("Z"),
            ('Z', 1..=3) | ('X', 2) => Printed::ByStrftime("%z"),
            ('X', 3) => Printed::ByStrftime("%:z"),
            _ => return Err(refusal(letter, width, pattern)),
        };
        match printed {
            Printed::Number(number) => write!(out, "{number:0width$}"),
            Printed::ByStrftime(pattern) => write!(out, "{}", moment.format(pattern)),
        }
        .map_err(Error::internal)?;
    }
    Ok(out)
}

#[derive(Default)]
struct DateFields {
    year: Option<u32>,
    month: Option<u32>,
    day: Option<u32>,
    hour: Option<u32>,
    minute: Option<u32>,
    second: Option<u32>,
    offset: Option<FixedOffset>,
}

pub struct ParsedTime {
    /// To the second.
    pub moment: NaiveDateTime,
    pub offset: Option<FixedOffset>,
}

enum FieldMatch<'t> {
    /// The text after the field.
    Rest(&'t str),
    Mismatch,
    Unsupported,
}

/// All of the text must match.
pub fn parse(text: &str, pattern: &str) -> Result<Option<ParsedTime>> {
    let mut fields = DateFields::default();
    let mut rest = Some(text);
    for part in parts(pattern) {
        let text = rest.unwrap_or_default();
        let after = match part {
            PatternPart::Text(plain) => strip(text, plain),
            PatternPart::Field(letter, width) => match fields.read(letter, width, text) {
                FieldMatch::Rest(rest) => Some(rest),
                FieldMatch::Mismatch => None,
                FieldMatch::Unsupported => return Err(refusal(letter, width, pattern)),
            },
        };
        rest = rest.and(after);
    }
    if rest != Some("") {
        return Ok(None);
    }
    let partial =
        || unsupported(format!("reading dates by `{pattern}`, which is not a whole date"));
    let year = fields.year.ok_or_else(partial)?;
    let month = fields.month.ok_or_else(partial)?;
    let day = fields.day.ok_or_else(partial)?;
    // Java takes the 30th of February for the month's last day.
    let date = |day| NaiveDate::from_ymd_opt(year as i32, month, day);
    let date = (1..=day).rev().find_map(date).filter(|_| day <= 31);
    let [hour, minute, second] =
        [fields.hour, fields.minute, fields.second].map(|n| n.unwrap_or(0));
    let moment = date.and_then(|date| match (hour, minute, second) {
        (24, 0, 0) => date.succ_opt().map(NaiveDateTime::from),
        _ => date.and_hms_opt(hour, minute, second),
    });
    Ok(moment.map(|moment| ParsedTime { moment, offset: fields.offset }))
}

fn strip<'t>(text: &'t str, start: &str) -> Option<&'t str> {
    let (head, rest) = text.split_at_checked(start.len())?;
    head.eq_ignore_ascii_case(start).then_some(rest)
}

impl DateFields {
    fn read<'t>(&mut self, letter: char, width: usize, text: &'t str) -> FieldMatch<'t> {
        let digits = |slot: &mut Option<u32>, base: u32| {
            let available = text.bytes().take_while(u8::is_ascii_digit).count();
            let length = if width == 1 && letter != 'S' { available } else { width };
            *slot = Some(text.get(..length).filter(|_| length <= available)?.parse::<u32>().ok()?);
            *slot = slot.map(|number| number + base);
            Some(&text[length..])
        };
        let rest = match (letter, width) {
            ('y' | 'u', 4) => digits(&mut self.year, 0),
            ('y' | 'u', 2) => digits(&mut self.year, 2000),
            ('M', 1..=2) => digits(&mut self.month, 0),
            ('d', 1..=2) => digits(&mut self.day, 0),
            ('H', 1..=2) => digits(&mut self.hour, 0),
            ('m', 1..=2) => digits(&mut self.minute, 0),
            ('s', 1..=2) => digits(&mut self.second, 0),
            ('S', 1..=9) => digits(&mut None, 0),
            ('M', 3..=4) => (1..=12u8).find_map(|number| {
                let name = Month::try_from(number).ok()?.name();
                self.month = Some(number.into());
                strip(text, if width == 3 { &name[..3] } else { name })
            }),
            ('X', 2..=3) if text.starts_with('Z') => {
                self.offset = FixedOffset::east_opt(0);
                Some(&text[1..])
            }
            ('Z', 1..=3) | ('X', 2..=3) => {
                let length = if (letter, width) == ('X', 3) { 6 } else { 5 };
                self.offset = text.get(..length).and_then(|offset| offset.parse().ok());
                self.offset.map(|_| &text[length..])
            }
            _ => return FieldMatch::Unsupported,
        };
        rest.map_or(FieldMatch::Mismatch, FieldMatch::Rest)
    }
}

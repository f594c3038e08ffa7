//! Renders a request body from a template and an event.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use url::form_urlencoded::byte_serialize;

use super::{Node, Segment, Template};
use crate::ids::EventId;
use crate::json::Json;
use crate::request::Format;
use crate::secret::Secret;

pub const MAX_BODY_BYTES: usize = 1024 * 1024;

/// The values to substitute for placeholders.
pub struct Inputs<'a> {
    pub event: &'a str,
    pub event_id: EventId,
    pub summary: &'a str,
    pub secrets: &'a BTreeMap<String, Secret>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct TooLarge;

struct Renderer<'a> {
    inputs: &'a Inputs<'a>,
    values: Vec<Option<Json<'a>>>,
}

/// Rejects a write that would exceed `MAX_BODY_BYTES`, so that a larger body is never held in memory.
#[derive(Default)]
struct BoundedBuffer(Vec<u8>);

impl Template {
    pub fn render(&self, format: Format, inputs: &Inputs) -> Result<String, TooLarge> {
        let renderer = Renderer { inputs, values: self.0.paths.resolve_values(Json::from_validated(inputs.event)) };
        let mut body = BoundedBuffer::default();
        let written = match &self.0.root {
            Node::Object(fields) if format == Format::Form => renderer.write_form(fields, &mut body),
            root => renderer.write_json(root, &mut body),
        };
        written.or(Err(TooLarge))?;
        Ok(String::from_utf8(body.0).expect("only text was written"))
    }
}

impl<'a> Renderer<'a> {
    fn write_json(&self, node: &'a Node, out: &mut BoundedBuffer) -> io::Result<()> {
        match node {
            Node::Scalar(json) => out.push(json),
            Node::Text(segments) => match segments[..] {
                [Segment::Path(slot)] => out.push(self.values[slot].map_or("null", Json::source)),
                _ => out.push_string(&self.render_text(segments)?),
            },
            Node::Array(items) => {
                out.push("[")?;
                for (index, item) in items.iter().enumerate() {
                    out.push(if index == 0 { "" } else { "," })?;
                    self.write_json(item, out)?;
                }
                out.push("]")
            }
            Node::Object(members) => {
                out.push("{")?;
                for (index, (name, value)) in members.iter().enumerate() {
                    out.push(if index == 0 { "" } else { "," })?;
                    out.push_string(name)?;
                    out.push(":")?;
                    self.write_json(value, out)?;
                }
                out.push("}")
            }
        }
    }

    fn write_form(&self, fields: &'a [(String, Node)], out: &mut BoundedBuffer) -> io::Result<()> {
        for (index, (name, value)) in fields.iter().enumerate() {
            out.push(if index == 0 { "" } else { "&" })?;
            out.push_form_encoded(name)?;
            out.push("=")?;
            if let Node::Text(segments) = value {
                out.push_form_encoded(&self.render_text(segments)?)?;
            }
        }
        Ok(())
    }

    fn render_text(&self, segments: &'a [Segment]) -> io::Result<Cow<'a, str>> {
        if let [segment] = segments {
            return Ok(self.render_segment(segment));
        }
        let mut text = BoundedBuffer::default();
        segments.iter().try_for_each(|segment| text.push(&self.render_segment(segment)))?;
        Ok(String::from_utf8(text.0).expect("only text was written").into())
    }

    fn render_segment(&self, segment: &'a Segment) -> Cow<'a, str> {
        match segment {
            Segment::Literal(text) => text.into(),
            Segment::Path(slot) => match self.values[*slot].filter(|value| !value.is_null()) {
                Some(value) => value.decode_string().unwrap_or(value.source().into()),
                None => "".into(),
            },
            Segment::EventId => self.inputs.event_id.to_string().into(),
            Segment::Summary => self.inputs.summary.into(),
            Segment::Secret(name) => self.inputs.secrets.get(name).map_or("", Secret::expose).into(),
        }
    }
}

impl BoundedBuffer {
    fn push(&mut self, text: &str) -> io::Result<()> {
        self.write_all(text.as_bytes())
    }

    fn push_string(&mut self, text: &str) -> io::Result<()> {
        Ok(serde_json::to_writer(self, text)?)
    }

    fn push_form_encoded(&mut self, text: &str) -> io::Result<()> {
        byte_serialize(text.as_bytes()).try_for_each(|segment| self.push(segment))
    }
}

impl Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_BODY_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

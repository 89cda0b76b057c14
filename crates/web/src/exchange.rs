//! What a route is given, and what it gives back.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A request whose caller has shown the token.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Whether it is a POST. Otherwise it is a GET, which must change nothing.
    pub is_post: bool,
    /// What follows the token and its slash, not decoded.
    pub path: &'a str,
    /// What follows the question mark.
    pub query: &'a str,
    /// A POST's JSON.
    pub body: &'a [u8],
}

/// What is sent back.
pub struct Response {
    pub(crate) status: u16,
    pub(crate) content_type: &'static str,
    pub(crate) body: Vec<u8>,
}

/// Why a request is not met: its status, and a sentence for a person.
#[derive(Debug)]
pub struct Refusal(pub u16, pub String);

/// What a route gives.
pub type Answer = Result<Response, Refusal>;

impl Request<'_> {
    /// The query's fields.
    pub fn fields<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        serde_urlencoded::from_str(self.query).map_err(Refusal::bad)
    }

    /// The body's.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        serde_json::from_slice(self.body).map_err(Refusal::bad)
    }
}

impl Response {
    /// A value, as JSON.
    pub fn json(value: &impl Serialize) -> Answer {
        serde_json::to_vec(value)
            .map(Response::json_text)
            .map_err(|it| Refusal(500, it.to_string()))
    }

    /// What is JSON already.
    pub fn json_text(text: impl Into<Vec<u8>>) -> Response {
        Response::of("application/json", text)
    }

    pub(crate) fn of(content_type: &'static str, body: impl Into<Vec<u8>>) -> Response {
        Response { status: 200, content_type, body: body.into() }
    }
}

impl Refusal {
    /// The request is at fault.
    pub fn bad(reason: impl Display) -> Refusal {
        Refusal(400, reason.to_string())
    }

    /// No route has that path.
    pub fn no_route() -> Refusal {
        Refusal(404, "there is no such route".to_owned())
    }
}

impl From<Refusal> for Response {
    fn from(Refusal(status, reason): Refusal) -> Response {
        Response {
            status,
            ..Response::json_text(serde_json::json!({ "error": reason }).to_string())
        }
    }
}

//! The rules that every HTTP client of Provefab keeps. The sockets belong to the adapter crates.

mod address;
mod pace;

use std::{error::Error, iter};

use secrecy::{ExposeSecret, SecretString};

pub use self::{
    address::{InvalidUrl, is_loopback, service_url, under},
    pace::Pace,
};
use crate::{Fault, input_limits::HTTP_BODY_BYTES};

/// What Provefab calls itself in a request.
pub const USER_AGENT: &str = concat!("provefab/", env!("CARGO_PKG_VERSION"));

/// Refuses a token of `service` that no header could carry. `sign_in` says what to do about it.
pub fn check_token(token: &SecretString, service: &str, sign_in: &str) -> Result<(), Fault> {
    let token = token.expose_secret();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Fault::SignIn(format!(
            "the {service} token is empty or holds a character that no token has; {sign_in}"
        )));
    }
    Ok(())
}

/// Adds `chunk` to the answer to `call`, unless that or its `announced` length passes the limit.
pub fn receive(body: &mut Vec<u8>, chunk: &[u8], announced: u64, call: &str) -> Result<(), Fault> {
    if announced.max((body.len() + chunk.len()) as u64) > HTTP_BODY_BYTES as u64 {
        let limit = HTTP_BODY_BYTES >> 20;
        return Err(Fault::Permanent(format!("the answer to {call} is over {limit} MB")));
    }
    body.reserve_exact((announced as usize).saturating_sub(body.len()));
    body.extend_from_slice(chunk);
    Ok(())
}

/// The innermost error, which is the one that names the cause.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

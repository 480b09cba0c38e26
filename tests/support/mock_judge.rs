//! A stand-in on loopback for a server with OpenAI's chat protocol. The trainer's tests use it too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Chat {
    pub authorization: Option<String>,
    pub body: Value,
}

impl Chat {
    pub fn message(&self) -> &str {
        self.body["messages"][1]["content"].as_str().unwrap()
    }
}

/// The reply's content, or else a status.
type Respond = Box<dyn FnMut(&Chat) -> Result<String, u16> + Send>;

pub struct MockJudge {
    pub url: String,
    state: Arc<Mutex<(Respond, Vec<Chat>)>>,
}

impl MockJudge {
    pub fn start(respond: impl FnMut(&Chat) -> Result<String, u16> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((Box::new(respond) as Respond, Vec::new())));
        let shared = state.clone();
        std::thread::spawn(move || listener.incoming().for_each(|stream| serve(&stream.unwrap(), &shared)));
        Self { url, state }
    }

    pub fn respond(&self, respond: impl FnMut(&Chat) -> Result<String, u16> + Send + 'static) {
        self.state.lock().unwrap().0 = Box::new(respond);
    }

    /// Those since the last call.
    pub fn take_chats(&self) -> Vec<Chat> {
        std::mem::take(&mut self.state.lock().unwrap().1)
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<(Respond, Vec<Chat>)>) {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();

    let (status, reply) = match head[0].trim_end_matches(" HTTP/1.1") {
        "GET /v1/models" => (200, json!({"data": [{"id": "first"}, {"id": "second"}]})),
        "POST /v1/chat/completions" => {
            let authorization = header("authorization").map(String::from);
            let chat = Chat { authorization, body: serde_json::from_slice(&body).unwrap() };
            let (respond, chats) = &mut *state.lock().unwrap();
            chats.push(chat.clone());
            match respond(&chat) {
                Ok(content) => (200, json!({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]})),
                // As some servers do, it repeats what it was sent.
                Err(status) => (status, json!({"error": [chat.authorization, chat.body]})),
            }
        }
        _ => (404, Value::Null),
    };
    let reply = reply.to_string();
    write!(stream, "HTTP/1.1 {status} -\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{reply}", reply.len())
        .unwrap();
}

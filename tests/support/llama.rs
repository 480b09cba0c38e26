//! A real llama.cpp server on loopback. `LLAMA_SERVER` names the program; `.ci/llama` installs one.

use std::fs::File;
use std::process::{Child, Command, Stdio};

use ear_engine::{Driver, Engine, EngineError, EngineInfo, GenerationRequest};
use tempfile::TempDir;

use super::{Tiny, eventually, gguf, load_remote};

const PROGRAM: &str = "LLAMA_SERVER";
/// In f32 throughout, so that it agrees with the native engine; in short batches, so that it reports progress.
const FLAGS: &str = "--host 127.0.0.1 --threads 1 --ctx-size 12288 --batch-size 256 --flash-attn off \
                     --cache-type-k f32 --cache-type-v f32 --no-warmup";

pub struct Llama {
    pub url: String,
    child: Child,
    _folder: TempDir,
}

impl Llama {
    /// As the manual recommends it.
    pub const THREE_SLOTS: &str = "--port 0 --parallel 3 --cache-ram 0";

    pub fn is_installed() -> bool {
        let is_named = std::env::var_os(PROGRAM).is_some_and(|program| !program.is_empty());
        if !is_named {
            eprintln!("{PROGRAM} is not set, so nothing is run against llama.cpp");
        }
        is_named
    }

    pub fn start(model: &Tiny, flags: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let (weights, log) = (folder.path().join("tiny.gguf"), folder.path().join("log"));
        gguf::write(model, &weights);
        let mut command = Command::new(std::env::var_os(PROGRAM).expect("LLAMA_SERVER names llama-server"));
        command.arg("--model").arg(weights).args(FLAGS.split_whitespace()).args(flags.split_whitespace());
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log).unwrap()).spawn();
        let mut llama = Self { url: String::new(), child: child.unwrap(), _folder: folder };
        llama.url = eventually("llama-server", || {
            let log = String::from_utf8_lossy(&std::fs::read(&log).unwrap()).into_owned();
            assert!(llama.child.try_wait().unwrap().is_none(), "{log}");
            Some(log.split_once("listening on ")?.1.split_once('\n')?.0.trim().to_owned())
        });
        llama
    }

    /// The remote engine, with a server of its own.
    pub fn engine(model: &Tiny) -> Box<dyn Engine> {
        let server = Self::start(model, Self::THREE_SLOTS);
        Box::new(Served { engine: load_remote(model, &server.url).engine, _server: server })
    }
}

impl Drop for Llama {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

struct Served {
    engine: Box<dyn Engine>,
    _server: Llama,
}

impl Engine for Served {
    fn info(&self) -> EngineInfo {
        self.engine.info()
    }

    fn run(&self, job: GenerationRequest, driver: &mut dyn Driver) -> Result<usize, EngineError> {
        self.engine.run(job, driver)
    }

    fn forget(&self, owner: &str, document: &str) {
        self.engine.forget(owner, document);
    }

    fn cached_documents(&self) -> Vec<(String, String)> {
        self.engine.cached_documents()
    }
}

//! One generation on the native engine: its prefix, its question, and then its reply.

use ear_core::TokenId;
use ear_model::{KvCache, LayerKv, ModelError};
use sha2::{Digest, Sha256};

use super::NativeEngine;
use super::batcher::BatchSlot;
use super::kv_pool::{Applicant, Reservation};
use super::seats::Chunks;
use crate::{Driver, EngineError, GenerationRequest, Keep, check_cancelled, checked};

/// With the chosen token, these make one tile of the product, which costs little more than one row.
const SPECULATED_TOKENS: usize = 5;
/// Room for a reply is taken this many tokens at a time.
const GROWTH: usize = 256;

pub struct NativeGeneration<'a, K: LayerKv> {
    engine: &'a NativeEngine<K>,
    applicant: Applicant<'a>,
    driver: &'a mut dyn Driver,
    /// The prompt, and what has been added to it. `kv` holds a start of it.
    sequence: Vec<TokenId>,
    kv: KvCache<K>,
    /// The length that the sequence may reach.
    most: usize,
    /// None while it waits for room; the slot also while it waits for a judge, so that batches do not wait for it.
    reservation: Option<Reservation<'a, K>>,
    slot: Option<BatchSlot<'a, K>>,
    /// The most tokens that the driver has been told were read.
    told: Option<usize>,
}

impl<'a, K: LayerKv + 'static> NativeGeneration<'a, K> {
    /// Returns how many tokens were cached.
    pub fn run(
        engine: &'a NativeEngine<K>,
        request: &'a GenerationRequest<'a>,
        driver: &'a mut dyn Driver,
    ) -> Result<usize, EngineError> {
        let sequence = request.prompt.tokens.clone();
        let most = sequence.len() + request.reply;
        engine.info.check_fit(sequence.len(), most)?;
        // The last token is always run, for its logits.
        let (shared, ticket) = (request.prompt.shared.min(sequence.len() - 1), engine.memory.ticket());
        let applicant =
            Applicant { generation: request, model: &engine.fingerprint, shared, ticket, is_urgent: engine.is_urgent };
        let kv = engine.empty.clone();
        let mut generation =
            Self { engine, applicant, driver, sequence, kv, most, reservation: None, slot: None, told: None };

        let cached = generation.read_prefix()?;
        let is_saved = request.keep == Keep::OnDiskToo && generation.kv.tokens() == shared;
        std::thread::scope(|scope| {
            // The reply does not wait for the file. The caller waits until it is begun, so that a deletion finds it.
            if let Some(disk) = engine.disk.as_ref().filter(|_| is_saved) {
                let hold = generation.reservation.as_ref().map(|reservation| reservation.hold(&engine.memory));
                let (key, prefix) = (generation.key(), generation.kv.clone());
                scope.spawn(move || {
                    let Some(file) = disk.begin(key, request, &prefix) else { return };
                    let saver = std::thread::spawn(move || {
                        file.finish(&prefix);
                        drop((prefix, hold));
                    });
                    // On a CPU the file may stand for hours of reading. A GPU reads faster than a disk writes.
                    if !engine.info.on_gpu {
                        _ = saver.join();
                    }
                });
            }
            let outcome = generation.write();
            generation.slot = None;
            outcome.map(|()| cached)
        })
    }

    fn key(&self) -> String {
        let Applicant { generation, model, shared, .. } = self.applicant;
        let names = serde_json::json!([model, generation.owner, generation.documents]).to_string();
        let tokens = self.sequence[..shared].iter().map(|token| token.to_le_bytes());
        format!("{:x}", tokens.fold(Sha256::new_with_prefix(names), Sha256::chain_update).finalize())
    }

    fn room_wanted(&self) -> usize {
        if self.applicant.is_urgent { self.most } else { self.most.min(self.sequence.len() + GROWTH) }
    }

    /// Takes room, and brings the KV to the prefix's end, or as far as it gets before a cancellation.
    /// Returns how many tokens were cached.
    fn read_prefix(&mut self) -> Result<usize, EngineError> {
        let (engine, Applicant { generation, shared, .. }) = (self.engine, self.applicant);
        let mut reservation = engine.memory.admit(self.applicant, self.room_wanted(), self.driver)?;
        let usable;
        (self.kv, usable) = reservation.start(self.driver)?.unwrap_or_else(|| (engine.empty.clone(), 0));
        self.truncate(usable)?;
        let disk = engine.disk.as_ref().filter(|_| self.kv.tokens() < shared);
        let saved = disk.and_then(|disk| disk.load(&self.key(), engine.empty.clone(), shared));
        let was_saved = saved.map(|kv| self.kv = kv).is_some();
        let (cached, instructions) = (self.kv.tokens(), generation.instructions);
        self.tell_read();

        if (cached.max(1)..shared).contains(&instructions) {
            self.read_to(instructions)?;
            if self.kv.tokens() == instructions {
                reservation.keep_instructions(&self.kv);
            }
        }
        self.read_to(shared)?;
        reservation.finish_reading(&self.kv, was_saved);
        self.reservation = Some(reservation);
        Ok(cached)
    }

    /// Stops early if it is cancelled.
    fn read_to(&mut self, end: usize) -> Result<(), EngineError> {
        while self.kv.tokens() < end && !self.driver.is_cancelled() {
            let chunks = self.chunks();
            let chunk = if self.kv.tokens() < chunks.deep { self.slot().seat.next_chunk(chunks) } else { chunks.short };
            self.step(end.min(self.kv.tokens() + chunk), &[], 0)?;
            self.tell_read();
        }
        self.slot.iter_mut().for_each(|slot| slot.seat.stop_reading());
        self.kv.snapshot();
        Ok(())
    }

    fn tell_read(&mut self) {
        let read = self.kv.tokens().min(self.applicant.generation.prompt.tokens.len());
        if self.told < Some(read) {
            self.told = Some(read);
            self.driver.on_read(read);
        }
    }

    /// Reads the question, then drives the reply, as often as it starts over.
    fn write(&mut self) -> Result<(), EngineError> {
        let prompt = self.sequence.len();
        self.read_to(prompt.saturating_sub(self.chunks().short))?;
        loop {
            self.drive()?;
            self.slot = None;
            let Some(reply) = self.driver.start_over() else { return Ok(()) };
            let old = self.sequence.split_off(prompt);
            let same = old.iter().zip(&reply).take_while(|(a, b)| a == b).count();
            self.sequence.extend(reply);
            self.truncate((prompt + same).min(self.sequence.len() - 1))?;
        }
    }

    /// Adds the driver's tokens to the sequence, and all of that to the KV, until there are no more.
    fn drive(&mut self) -> Result<(), EngineError> {
        while self.kv.tokens() < self.sequence.len() {
            check_cancelled(self.driver)?;
            let mut length = self.sequence.len();
            if length > self.most {
                return Err(EngineError::Failed(format!(
                    "the reply ran past its {} tokens",
                    self.applicant.generation.reply
                )));
            }
            let room = self.make_room()?;
            if length - self.kv.tokens() > self.chunks().long {
                self.step(self.kv.tokens() + self.chunks().long, &[], 0)?;
                continue;
            }
            // A recurrent state could not take a wrong guess back.
            let mut speculated = if self.kv.state_bytes() == 0 { self.driver.guess() } else { Vec::new() };
            speculated.truncate(SPECULATED_TOKENS.min(room - length));
            let rows = self.step(length, &speculated, 1 + speculated.len())?;
            self.tell_read();
            // Each row holds only while the driver has chosen what was speculated.
            for (index, logits) in rows.into_iter().enumerate() {
                self.sequence.extend(self.driver.next_tokens(&checked(logits)?));
                if speculated.get(index).is_none_or(|&guess| self.sequence[length..] != [guess]) {
                    break;
                }
                length += 1;
            }
            self.truncate(length)?;
        }
        Ok(())
    }

    /// Returns the length that there is room for, which is at least the sequence's.
    fn make_room(&mut self) -> Result<usize, EngineError> {
        let wanted = self.room_wanted();
        let reservation = self.reservation.as_mut().expect("the prefix has been read");
        if reservation.tokens() >= self.sequence.len() {
            return Ok(reservation.tokens());
        }
        self.slot = None;
        if !reservation.grow(wanted, self.driver)? {
            // The others finish in its room, and it then reads again what it has written.
            (self.kv, self.reservation) = (self.engine.empty.clone(), None);
            self.read_prefix()?;
            check_cancelled(self.driver)?;
        }
        Ok(wanted)
    }

    fn chunks(&self) -> Chunks {
        Chunks::on(self.engine.info.on_gpu)
    }

    fn slot(&mut self) -> &mut BatchSlot<'a, K> {
        self.slot.get_or_insert_with(|| self.engine.batcher.slot(!self.driver.is_background()))
    }

    /// Runs the sequence up to `end`, and then `speculated`. Returns the logits after each of the last tokens.
    fn step(&mut self, end: usize, speculated: &[TokenId], logits: usize) -> Result<Vec<Vec<f32>>, EngineError> {
        let tokens = [&self.sequence[self.kv.tokens()..end], speculated].concat();
        let kv = std::mem::replace(&mut self.kv, self.engine.empty.clone());
        let (kv, rows) = self.slot().step(kv, &tokens, logits)?;
        self.kv = kv;
        Ok(rows)
    }

    fn truncate(&mut self, tokens: usize) -> Result<(), EngineError> {
        Ok(self.kv.truncate(tokens).map_err(ModelError::from)?)
    }
}

//! The Prometheus metrics. No label holds anything that a user wrote.

use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder, exponential_buckets,
};

use crate::store::STORE_ERRORS;
use crate::store::records::{AnswerRecord, AnswerStatus, QuoteMatch, QuoteRecord};

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    request_seconds: HistogramVec,
    pub queue_depth: IntGauge,
    pub queue_wait: Histogram,
    first_token: Histogram,
    read_speed: Histogram,
    write_speed: Histogram,
    tokens: IntCounterVec,
    quotes: IntCounterVec,
    answers: IntCounterVec,
    jobs: IntGaugeVec,
    pub jobs_taken_over: IntCounter,
    pub jobs_failed: IntCounter,
    searches: IntCounterVec,
    search_seconds: Histogram,
    pub search_queue_depth: IntGauge,
    pub documents_pending: IntGauge,
    pub index_memory: IntGauge,
    pub passages_embedded: IntCounter,
    pub index_failures: IntCounter,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("ear".into()), None)?;
        let buckets = |name, help, first, count| {
            exponential_buckets(first, 2.0, count).map(|edges| HistogramOpts::new(name, help).buckets(edges))
        };
        let seconds = |name, help| buckets(name, help, 0.005, 20);
        let speed = |name, help| register(&registry, Histogram::with_opts(buckets(name, help, 1.0, 18)?));
        let counters = |name, help, labels| register(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let counter = |name, help| register(&registry, IntCounter::new(name, help));
        let gauge = |name, help| register(&registry, IntGauge::new(name, help));
        let metrics = Self {
            requests: counters("http_requests_total", "HTTP requests answered", &["method", "route", "status"])?,
            request_seconds: register(
                &registry,
                HistogramVec::new(
                    seconds("http_request_duration_seconds", "Time to a response's headers")?,
                    &["route"],
                ),
            )?,
            queue_depth: gauge("queue_depth", "Questions accepted and not yet at the model")?,
            queue_wait: register(
                &registry,
                Histogram::with_opts(seconds("queue_wait_seconds", "Time waited for the model")?),
            )?,
            first_token: register(
                &registry,
                Histogram::with_opts(seconds(
                    "time_to_first_token_seconds",
                    "From a question's arrival to its first token",
                )?),
            )?,
            read_speed: speed("read_tokens_per_second", "Uncached prompt tokens read a second")?,
            write_speed: speed("write_tokens_per_second", "Reply tokens written a second")?,
            tokens: counters("tokens_total", "Tokens read, found cached and written", &["kind"])?,
            quotes: counters("quotes_total", "Quotes judged by the verifier", &["origin", "match"])?,
            answers: counters("answers_total", "Answers finished", &["status"])?,
            jobs: register(
                &registry,
                IntGaugeVec::new(Opts::new("jobs", "Background jobs of all replicas"), &["state"]),
            )?,
            jobs_taken_over: counter("jobs_taken_over_total", "Jobs claimed after their lease ran out")?,
            jobs_failed: counter("jobs_failed_total", "Jobs that ended as failed")?,
            searches: counters("searches_total", "Searches finished", &["result"])?,
            search_seconds: register(
                &registry,
                Histogram::with_opts(seconds("search_duration_seconds", "Time of a search, its wait aside")?),
            )?,
            search_queue_depth: gauge("search_queue_depth", "Searches accepted and not yet begun")?,
            documents_pending: gauge("documents_pending", "Stored documents whose index is not ready")?,
            index_memory: gauge("index_memory_bytes", "Indexes kept in memory")?,
            passages_embedded: counter("passages_embedded_total", "Passages whose vectors were stored")?,
            index_failures: counter("index_failures_total", "Turns at indexing a document that failed")?,
            registry,
        };
        metrics.registry.register(Box::new(STORE_ERRORS.clone()))?;
        // A series that exists from the start can be alerted on from its first increase.
        for kind in ["unavailable", "full", "other"] {
            STORE_ERRORS.with_label_values(&[kind]);
        }
        for status in AnswerStatus::OF_REPLIES {
            metrics.answers.with_label_values(&[status.name()]);
        }
        for result in ["found", "empty"] {
            metrics.searches.with_label_values(&[result]);
        }
        for kind in QuoteMatch::ALL {
            metrics.quotes.with_label_values(&["answer", kind.name()]);
            metrics.quotes.with_label_values(&["verify", kind.name()]);
        }
        Ok(metrics)
    }

    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }

    pub fn record_jobs(&self, (queued, running): (i64, i64)) {
        self.jobs.with_label_values(&["queued"]).set(queued);
        self.jobs.with_label_values(&["running"]).set(running);
    }

    pub fn record_request(&self, method: &str, route: &str, status: &str, elapsed: Duration) {
        self.requests.with_label_values(&[method, route, status]).inc();
        self.request_seconds.with_label_values(&[route]).observe(elapsed.as_secs_f64());
    }

    pub fn record_search(&self, passages: usize, elapsed: Duration) {
        self.searches.with_label_values(&[if passages > 0 { "found" } else { "empty" }]).inc();
        self.search_seconds.observe(elapsed.as_secs_f64());
    }

    pub fn record_quotes(&self, origin: &str, evidence: &[QuoteRecord]) {
        for quote in evidence {
            self.quotes.with_label_values(&[origin, quote.kind.name()]).inc();
        }
    }

    /// Also logs it.
    pub fn record_answer(&self, answer: &AnswerRecord) {
        tracing::info!(
            answer_id = answer.id,
            status = answer.status.name(),
            quotes = answer.evidence.len(),
            prompt_tokens = answer.usage.prompt_tokens,
            completion_tokens = answer.usage.completion_tokens,
            ms = answer.timings.total_ms,
            "answered"
        );
        let (usage, timings) = (&answer.usage, &answer.timings);
        let read = usage.prompt_tokens - usage.cached_tokens;
        self.answers.with_label_values(&[answer.status.name()]).inc();
        self.record_quotes("answer", &answer.evidence);
        self.first_token.observe((timings.total_ms - timings.decode_ms) as f64 / 1000.0);
        for (kind, tokens) in [("read", read), ("cached", usage.cached_tokens), ("written", usage.completion_tokens)] {
            self.tokens.with_label_values(&[kind]).inc_by(tokens as u64);
        }
        for (speed, tokens, ms) in [
            (&self.read_speed, read, timings.prefill_ms),
            (&self.write_speed, usage.completion_tokens, timings.decode_ms),
        ] {
            if ms > 0 {
                speed.observe(tokens as f64 * 1000.0 / ms as f64);
            }
        }
    }
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    collector: prometheus::Result<C>,
) -> prometheus::Result<C> {
    let collector = collector?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

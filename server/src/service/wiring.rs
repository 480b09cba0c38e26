//! Makes the services, and hands each the few things that it needs.

use std::sync::Arc;
use std::time::Duration;

use ear_pipeline::Answerer;
use tokio::sync::{Notify, watch};

use super::access::Access;
use super::activity::Activity;
use super::answers::Answers;
use super::batches::Batches;
use super::collections::Collections;
use super::compute::{Compute, cores};
use super::deletions::Deletions;
use super::disk_space::DiskSpace;
use super::documents::Documents;
use super::fair_semaphore::FairSemaphore;
use super::feedback::Feedbacks;
use super::files::Files;
use super::health::Health;
use super::in_flight_keys::InFlightKeys;
use super::index_cache::IndexCache;
use super::indexer::Indexer;
use super::indexes::Indexes;
use super::jobs::{JobLimits, Jobs};
use super::loader::Loader;
use super::metrics::Metrics;
use super::model_slot::ModelSlot;
use super::planning::Planning;
use super::queue::Queue;
use super::search::Searches;
use super::selection::Selector;
use super::shutdown::Shutdown;
use super::sweep::Sweeper;
use super::verification::Verifications;
use crate::store::Store;

pub struct ServiceSettings {
    pub max_text_bytes: usize,
    /// How many questions may wait, and how many searches.
    pub max_queue: usize,
    /// In bytes.
    pub index_memory: usize,
    pub request_timeout: Duration,
    pub file_options: ear_ingest::Options,
    pub job_limits: JobLimits,
}

/// Only for starting the routes and the background work. No service sees it.
pub struct Services {
    pub access: Arc<Access>,
    pub answers: Arc<Answers>,
    pub batches: Arc<Batches>,
    pub collections: Arc<Collections>,
    pub deletions: Arc<Deletions>,
    pub documents: Arc<Documents>,
    pub feedbacks: Arc<Feedbacks>,
    pub files: Arc<Files>,
    pub health: Arc<Health>,
    pub indexer: Arc<Indexer>,
    pub jobs: Arc<Jobs>,
    pub metrics: Arc<Metrics>,
    pub searches: Arc<Searches>,
    pub verifications: Arc<Verifications>,
    /// For parsing and other work that uses no model.
    pub compute: Compute,
    model: ModelSlot,
    is_answering: watch::Sender<bool>,
    max_queue: usize,
}

impl Services {
    pub fn new(store: &Store, settings: &ServiceSettings, shutdown: &Shutdown) -> prometheus::Result<Self> {
        let &ServiceSettings { max_text_bytes, max_queue, index_memory, request_timeout, job_limits, .. } = settings;
        let (metrics, model, activity) = (Arc::new(Metrics::new()?), ModelSlot::default(), Activity::default());
        // Twice the cores, so that short work need not wait behind a few long ones. The picker takes a second, so it
        // has a pool of its own, and a request is parsed, and refused if need be, without waiting for it.
        let (compute, ranking) = (Compute::new(2 * cores()), Compute::new(2 * cores()));
        let files = Arc::new(Files::new(settings.file_options.clone()));
        let job_doubts = watch::Sender::new(());
        let disk = DiskSpace::new(store.clone(), model.clone());
        let sweeper = Sweeper::new(store.clone(), model.clone(), shutdown.tasks.clone());
        let indexes = Indexes {
            store: store.clone(),
            model: model.clone(),
            compute: ranking.clone(),
            cache: Arc::new(IndexCache::new(index_memory, metrics.index_memory.clone())),
            queued: Arc::default(),
        };
        let shortlisting = FairSemaphore::new(1).into();
        let selector = Selector { indexes: indexes.clone(), max_text_bytes, index_memory, shortlisting };
        let loader = Loader { store: store.clone(), selector, max_text_bytes };
        let planning = Planning {
            model: model.clone(),
            loader: loader.clone(),
            indexes: indexes.clone(),
            compute: ranking.clone(),
            activity: activity.clone(),
        };
        let documents = Arc::new(Documents {
            store: store.clone(),
            model: model.clone(),
            compute: compute.clone(),
            disk: disk.clone(),
            indexes: indexes.clone(),
            files: files.clone(),
        });
        let deletions = Arc::new(Deletions {
            disk: disk.clone(),
            store: store.clone(),
            model: model.clone(),
            compute: compute.clone(),
            sweeper: sweeper.clone(),
            indexes: indexes.clone(),
            job_doubts: job_doubts.clone(),
            shutdown: shutdown.clone(),
        });
        let jobs = Arc::new(Jobs {
            store: store.clone(),
            model: model.clone(),
            disk: disk.clone(),
            planning: planning.clone(),
            sweeper: sweeper.clone(),
            metrics: metrics.clone(),
            shutdown: shutdown.clone(),
            limits: job_limits,
            added: Notify::new(),
            doubts: job_doubts.clone(),
        });
        Ok(Self {
            batches: Arc::new(Batches { store: store.clone(), jobs: jobs.clone(), deletions: deletions.clone() }),
            collections: Arc::new(Collections {
                store: store.clone(),
                documents: documents.clone(),
                deletions: deletions.clone(),
            }),
            feedbacks: Arc::new(Feedbacks { loader: loader.clone(), compute: compute.clone(), disk: disk.clone() }),
            access: Arc::new(Access::new(store.clone())),
            answers: Arc::new(Answers {
                store: store.clone(),
                model: model.clone(),
                disk: disk.clone(),
                planning: planning.clone(),
                sweeper: sweeper.clone(),
                in_flight: InFlightKeys::default(),
                job_doubts: job_doubts.clone(),
                metrics: metrics.clone(),
                shutdown: shutdown.clone(),
                timeout: request_timeout,
            }),
            documents,
            deletions,
            files,
            health: Arc::new(Health {
                store: store.clone(),
                model: model.clone(),
                disk: disk.clone(),
                metrics: metrics.clone(),
            }),
            indexer: Arc::new(Indexer {
                store: store.clone(),
                model: model.clone(),
                indexes: indexes.clone(),
                activity: activity.clone(),
                metrics: metrics.clone(),
                lease: job_limits.lease,
            }),
            jobs,
            searches: Arc::new(Searches {
                model: model.clone(),
                queue: Queue::new("searches", cores(), max_queue, metrics.search_queue_depth.clone()),
                loader: loader.clone(),
                indexes,
                compute: ranking,
                activity,
                metrics: metrics.clone(),
            }),
            verifications: Arc::new(Verifications {
                loader,
                compute: compute.clone(),
                metrics: metrics.clone(),
                stopping: shutdown.stopping.clone(),
            }),
            metrics,
            compute,
            model,
            is_answering: watch::Sender::new(false),
            max_queue,
        })
    }

    /// Until this is called, what needs the model is refused.
    pub fn start_answering(&self, answerer: Answerer) {
        let concurrency = answerer.engine.info().concurrency;
        self.model
            .fill(answerer, Queue::new("questions", concurrency, self.max_queue, self.metrics.queue_depth.clone()));
        self.is_answering.send_replace(true);
    }

    pub async fn until_answering(&self) {
        _ = self.is_answering.subscribe().wait_for(|&is_answering| is_answering).await;
    }
}

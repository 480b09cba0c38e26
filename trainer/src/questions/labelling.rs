//! Has a written question answered and checked as the server would, which gives its labels.

use ear_core::{Document, FinishReason, Reply, Span};
use ear_pipeline::{Answerer, CacheScope, Outcome, Question};

use super::tasks::{Source, Task};
use super::writer::QuestionWriter;
use crate::data::whole_sentences;
use crate::indexing::Indexer;
use crate::sample::{Sample, meet};

pub struct Labeller<'a> {
    answerer: &'a Answerer,
    writer: QuestionWriter<'a>,
    indexer: Indexer,
}

impl<'a> Labeller<'a> {
    pub fn new(answerer: &'a Answerer) -> anyhow::Result<Self> {
        Ok(Self { answerer, writer: QuestionWriter::new(answerer)?, indexer: Indexer::default() })
    }

    /// A sample with no id, or None if it fails its check.
    pub fn label(&self, sources: &[Source], task: Task) -> anyhow::Result<Option<Sample>> {
        let asked_on = |(source, passage): (usize, usize), is_answerable| -> anyhow::Result<Option<Sample>> {
            let Source { index, document, .. } = &sources[source];
            let question = self.writer.write(&index.passage_text(&document.text, passage), is_answerable)?;
            let (documents, name) = (vec![sources[task.source].document.clone()], self.answerer.name.clone());
            Ok(question.map(|question| Sample {
                question,
                documents,
                labelled_by_model: Some(name),
                ..Sample::default()
            }))
        };
        let own = match asked_on((task.source, task.passage), task.is_answerable)? {
            Some(sample) if task.is_answerable => self.answered(sample, &sources[task.source], task.passage)?,
            Some(sample) => self.unanswered(sample, false)?,
            None => None,
        };
        // A model that is to name what a passage lacks mostly names what it has. Another document's question is
        // further from the subject, and so comes second.
        match task.lender {
            Some(lender) if own.is_none() => {
                asked_on(lender, true)?.map_or(Ok(None), |lent| self.unanswered(lent, true))
            }
            _ => Ok(own),
        }
    }

    /// Only the passage and its neighbours are read, so that questions which the search would miss are kept too.
    fn answered(&self, sample: Sample, source: &Source, passage: usize) -> anyhow::Result<Option<Sample>> {
        let (answerer, index) = (self.answerer, &source.index);
        let start = index.passage_range(passage.saturating_sub(1)).start;
        let text = &source.document.text[start..index.passage_range((passage + 1).min(index.passage_count() - 1)).end];
        let documents = [Document { title: source.document.title.as_deref(), text }];
        let tokens = answerer.planner.tokenizer.count(text);
        let plan = answerer.plan(&Question::new(&sample.question), &documents, &[], tokens)?;
        let reply = answerer.write(&plan, &documents, CacheScope::default(), &mut ())?.reply;
        let quotes = places_of_quotes(&reply, &documents);
        if reply.finish_reason != FinishReason::Answered || quotes.is_empty() {
            return Ok(None);
        }
        let check = answerer.check(&plan, &documents, &reply, &quotes, CacheScope::default(), &())?;
        // The model may have been given a rival sentence too, which no claim rests on.
        let used = check.claims.iter().flat_map(|claim| &claim.evidence).map(|&number| quotes[number]);
        let mut evidence: Vec<Span> = used.map(|quote| Span::new(0, start + quote.start..start + quote.end)).collect();
        evidence.retain(|&quote| meet(quote, Span::new(0, index.passage_range(passage))));
        let evidence = whole_sentences(&sample.documents, &evidence);
        let is_kept = check.outcome == Outcome::Answered && !evidence.is_empty();
        let sample = Sample { answers: vec![reply.answer], evidence, ..sample };
        Ok(is_kept.then(|| sample.explained(&reply.analysis, &reply.reasoning)))
    }

    /// Another passage may answer it, so the whole document is asked.
    fn unanswered(&self, sample: Sample, is_lent: bool) -> anyhow::Result<Option<Sample>> {
        let (answerer, documents) = (self.answerer, sample.sources());
        let tokens = self.indexer.tokens(&answerer.planner.tokenizer, &sample.documents);
        let indexes = self.indexer.indexes(&answerer.planner.retriever, &sample.documents)?;
        let plan = answerer.plan(&Question::new(&sample.question), &documents, &indexes, tokens)?;
        // Documents of one kind have the same clauses, which the model can miss. A question on a passage's own gap
        // matches that passage in any case.
        if is_lent && answerer.doubt_silence(&plan, &documents)?.is_some() {
            return Ok(None);
        }
        let reply = answerer.write(&plan, &documents, CacheScope::default(), &mut ())?.reply;
        if reply.finish_reason != FinishReason::Answered {
            let is_kept = reply.finish_reason == FinishReason::NoEvidence;
            return Ok(is_kept.then(|| sample.explained(&reply.analysis, &reply.reasoning)));
        }
        // The answer may say that the document does not tell. Its reasoning is then about quotes, which the sample lacks.
        let quotes = places_of_quotes(&reply, &documents);
        let check = answerer.check(&plan, &documents, &reply, &quotes, CacheScope::default(), &())?;
        Ok((check.outcome == Outcome::NoEvidence).then_some(sample))
    }
}

fn places_of_quotes(reply: &Reply, documents: &[Document]) -> Vec<Span> {
    reply.quotes.iter().filter_map(|quote| quote.claim(documents).1).collect()
}

"""Anthropic's own client, which checks every reply against its types."""

import anthropic
import pytest

from samples import ENDLESS, LEASE, MODEL, PAGES, PDF, QUESTION, SENTENCES


def connect(url):
    return anthropic.Anthropic(base_url=url, api_key="none", max_retries=0, _strict_response_validation=True)


def asking(source):
    document = {"type": "document", "source": source, "title": "Lease", "citations": {"enabled": True}}
    content = [document, {"type": "text", "text": QUESTION}]
    return {"model": "any", "max_tokens": 160, "messages": [{"role": "user", "content": content}]}


def plain(text):
    return asking({"type": "text", "media_type": "text/plain", "data": text})


def test_plain_text_is_cited_by_character_streamed_or_not(url):
    client = connect(url)
    message = client.messages.create(**plain(LEASE))
    assert (message.model, message.ear["question"]) == (MODEL, QUESTION)
    assert message._request_id
    answer, notices = message.content
    assert answer.text == message.ear["answer"] and answer.citations
    assert "not trained for EAR" in notices.text and notices.citations is None
    for citation in answer.citations:
        assert (citation.type, citation.document_index, citation.document_title) == ("char_location", 0, "Lease")
        assert LEASE[citation.start_char_index : citation.end_char_index] == citation.cited_text

    with client.messages.stream(**plain(LEASE)) as stream:
        events = list(stream)
        streamed = stream.get_final_message()
    assert [event.citation for event in events if event.type == "citation"] == answer.citations
    assert streamed.content[0].text == next(event.ear for event in events if event.type == "message_delta")["answer"]
    assert (streamed.content[0].citations, streamed.stop_reason) == (answer.citations, message.stop_reason)
    assert streamed.usage.cache_read_input_tokens > 0

    request = plain(LEASE) | {"max_tokens": 1}
    request["messages"] += [streamed.to_param(), {"role": "user", "content": "Are pets allowed?"}]
    follow_up = client.messages.create(**request)
    assert (follow_up.ear["question"], follow_up.stop_reason) == ("Are pets allowed?", "max_tokens")


def test_a_pdf_is_cited_by_page_with_an_exclusive_end(url):
    source = {"type": "base64", "media_type": "application/pdf", "data": PDF}
    citations = connect(url).messages.create(**asking(source)).content[0].citations
    assert citations
    for citation in citations:
        assert citation.type == "page_location"
        assert PAGES[citation.start_page_number - 1 : citation.end_page_number - 1] == [citation.cited_text]


def test_custom_content_is_cited_by_whole_blocks_after_the_thinking(url):
    blocks = [SENTENCES[0], " ".join(SENTENCES[1:])]
    source = {"type": "content", "content": [{"type": "text", "text": text} for text in blocks]}
    with connect(url).messages.stream(**asking(source), thinking={"type": "adaptive"}) as stream:
        thinking, answer, _ = stream.get_final_message().content
    assert thinking.thinking and answer.citations
    for citation in answer.citations:
        assert citation.type == "content_block_location"
        assert blocks[citation.start_block_index : citation.end_block_index] == [citation.cited_text]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "status", "kind", "cause"),
    [
        ({"tool_choice": {"type": "any"}}, 400, "invalid_request_error", "`tool_choice`"),
        (asking({"type": "file", "file_id": "doc_none"}), 404, "not_found_error", "doc_none"),
        (plain("a" * 100_001), 413, "request_too_large", "100001"),
    ],
)
def test_a_refusal_is_raised_with_its_cause(url, stream, fields, status, kind, cause):
    with pytest.raises(anthropic.APIStatusError, match=cause) as raised:
        connect(url).messages.create(**plain(LEASE) | fields, stream=stream)
    assert (raised.value.status_code, raised.value.body["error"]["type"]) == (status, kind)
    assert raised.value.request_id == raised.value.body["request_id"]


def test_a_failure_within_a_stream_is_raised(impatient_url):
    stream = connect(impatient_url).messages.create(
        **plain(ENDLESS), stream=True, extra_body={"ear": {"reading": "whole"}}
    )
    with pytest.raises(anthropic.APIStatusError, match="timeout_error"):
        list(stream)

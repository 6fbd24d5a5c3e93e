"""Cue text and times, from subtitle files and from subtitle tracks."""

import re
from fractions import Fraction

import av
import pytest

from cliptrace.text.subtitles import parse_subtitles

MARKUP = {
    "one<br>two<BR/>three<br />four": "one two three four",
    "rock&reggae, R&B &amp; caf&eacute; &#233;&#xE9;": "rock&reggae, R&B & café éé",
    "rock&reggae; this&notthat": "rock&reggae; this&notthat",
    "<ruby>東京<rt>とうきょう</rt></ruby>へ<ruby>行<rt>い</ruby>く": "東京へ行く",
    "<ruby><rb>漢</rb><rp>(</rp><rt.small>kan</rt><rp>)</rp>字<rt><i>ji</i></rt></ruby>": "漢字",
    "&lt;i&gt; &amp;amp; <c.loud><lang en-GB>is</lang></c> a tag": "<i> &amp; is a tag",
    "<sighs> 1 < 2 > 0 <ann@example.org>": "<sighs> 1 < 2 > 0 <ann@example.org>",
    r"{\an8}top\Nof\hframe": "top of frame",
}


def format_vtt(cues):
    return "WEBVTT\n" + "".join(
        f"\n00:{start_s:06.3f} --> 00:{end_s:06.3f}\n{text}\n" for start_s, end_s, text in cues
    )


@pytest.mark.parametrize(("markup", "expected"), MARKUP.items())
def test_markup_is_converted_to_plain_text(markup, expected):
    assert parse_subtitles(format_vtt([(1, 2, markup)]).encode()).passages == ((1, expected),)


def test_hours_may_have_three_digits():
    content = b"1\n99:59:59,000 --> 100:00:01,000\na\n\n2\n100:00:02,500 --> 100:00:03,000\nb\n"
    assert parse_subtitles(content).passages == ((359_999, "a"), (360_002.5, "b"))


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        ([(1, 2, "Help!"), (50, 51, "Help!")], ((1, "Help!"), (50, "Help!"))),
        ([(1, 2, "a\nb"), (4, 5, "b\nc")], ((1, "a b"), (4, "b c"))),
        ([(1, 40, "a\nb"), (40.04, 45, "b\nc")], ((1, "a b"), (40.04, "c"))),
        ([(1, 5, "a"), (3, 7, "a\nb"), (7, 7.01, "b"), (7.01, 9, "b\nc")],
         ((1, "a"), (3, "b"), (7.01, "c"))),
        ([(1, 2, "a"), (2, 30, "<c> </c>"), (30, 31, "a")], ((1, "a"), (30, "a"))),
        ([(50, 51, "a"), (1, 2, "a")], ((50, "a"), (1, "a"))),
    ],
)  # fmt: skip
def test_a_repeated_line_is_dropped_only_while_it_stays_displayed(cues, expected):
    assert parse_subtitles(format_vtt(cues).encode()).passages == expected


@pytest.mark.parametrize("suffix", ["srt", "vtt"])
def test_a_subtitle_track_gives_the_same_passages_as_a_file(
    empty_collection, short_clips, tmp_path, suffix
):
    text = format_vtt([(0.5, 1, "Help!"), (2, 2.5, "Help!"), (3, 3.5, "\n".join(MARKUP))])
    subtitle_path, video_path = tmp_path / f"track.{suffix}", tmp_path / "film.mkv"
    if suffix == "srt":
        text = re.sub(r"00:(\d\d)\.", r"00:00:\1,", text.removeprefix("WEBVTT\n\n"))
    subtitle_path.write_text(text)
    with (
        av.open(short_clips[0]) as video,
        av.open(subtitle_path, format={"srt": "srt", "vtt": "webvtt"}[suffix]) as track,
        av.open(video_path, "w") as output,
    ):
        sources = [*video.streams.video, *track.streams]
        streams = {stream.type: output.add_stream_from_template(stream) for stream in sources}
        packets = [
            packet for packet in (*video.demux(video=0), *track.demux()) if packet.dts is not None
        ]
        for packet in sorted(packets, key=lambda packet: packet.dts * Fraction(packet.time_base)):
            packet.stream = streams[packet.stream.type]
            output.mux(packet)
    (transcript,) = empty_collection.words.transcripts(
        empty_collection.add(video_path).reference.id
    )
    assert [cue.text for cue in transcript.cues] == ["Help!", "Help!", " ".join(MARKUP.values())]
    assert [cue.time for cue in transcript.cues] == pytest.approx([0.5, 2, 3], abs=0.1)

"""Audio edits after the transformations A1 to A7 of the TRECVID 2010 copy detection task.

The task names each transformation. The filters and parameter ranges are this project's own. Four
edits that are common in uploads are added: pitch, a room recording, speed and tempo.
"""

from benchmarks.edits.edit import Edit, EditFactory, combine_edits
from benchmarks.edits.query_builder import QueryBuilder
from benchmarks.edits.wide_audio import (
    mix_audio,
    set_pitch,
    set_playback_rate,
    set_tempo,
    simulate_microphone,
)


def keep_audio(_builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return TRECVID edit A1, which leaves the audio unchanged."""
    return Edit("anull")


def apply_lossy_compression(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Set the output's audio codec to MP3 at 16 to 32 kbit/s (TRECVID edit A2).

    The codec applies to the whole file, so the returned edit is a pass-through filter.
    """
    builder.encoder_options += [
        "-c:a",
        "libmp3lame",
        "-b:a",
        f"{builder.rng.choice([16, 24, 32])}k",
    ]
    return Edit("anull")


def apply_multiband_companding(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return TRECVID edit A3: three-band dynamic range compression, then MP3 encoding."""
    crossovers_hz = builder.rng.randrange(200, 500), builder.rng.randrange(1200, 2500), 10_000
    bands = "|".join(
        f"0.005,0.1 6 {_draw_transfer_curve(builder)} {crossover_hz}"
        for crossover_hz in crossovers_hz
    )
    return Edit(f"mcompand='{bands}',{apply_lossy_compression(builder, duration_s).chain}")


def limit_bandwidth(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return TRECVID edit A4: a telephone band-pass filter and dynamic range compression."""
    low_hz, high_hz = builder.rng.randrange(300, 600), builder.rng.randrange(2500, 3500)
    band_pass = f"highpass={low_hz},highpass={low_hz},lowpass={high_hz},lowpass={high_hz}"
    return Edit(f"{band_pass},compand=0.01:0.2:'{_draw_transfer_curve(builder)}'")


def mix_speech(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return TRECVID edit A5: speech mixed in at -4 to 4 dB relative to the copied audio."""
    return mix_audio(builder, builder.cut_speech(duration_s), builder.draw_uniform(-4, 4))


def mix_speech_and_compand(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return TRECVID edit A6: mixed-in speech (A5), then multiband companding (A3)."""
    return combine_edits(builder, duration_s, [mix_speech, apply_multiband_companding])


def mix_speech_and_limit_bandwidth(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return TRECVID edit A7: mixed-in speech (A5), band limiting (A4) and MP3 (A2)."""
    return combine_edits(
        builder, duration_s, [mix_speech, limit_bandwidth, apply_lossy_compression]
    )


def shift_pitch_slightly(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that shifts the pitch up or down by 0.5 to 2 semitones."""
    return set_pitch(builder.draw_uniform(0.5, 2, random_sign=True))


def change_playback_rate_slightly(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that resamples the audio up or down by 0.5 to 3 semitones."""
    return set_playback_rate(builder.draw_uniform(0.5, 3, random_sign=True))


def change_tempo_slightly(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that makes the tempo 5 to 25% faster or slower."""
    return set_tempo(round(1 + builder.draw_uniform(0.05, 0.25, random_sign=True), 2))


def _draw_transfer_curve(builder: QueryBuilder) -> str:
    """Return a compander's input/output points in dB, which raise quiet audio by 10 to 24 dB."""
    return f"-90/-90,-50/{builder.rng.randrange(-40, -25)},0/-8"


# A key is the `edit` column of truth.csv, and part of each query's random seed.
SAME_SPEED_AUDIO_EDITS: dict[str, EditFactory] = {
    "A1-none": keep_audio,
    "A2-lossy": apply_lossy_compression,
    "A3-multiband": apply_multiband_companding,
    "A4-bandlimit": limit_bandwidth,
    "A5-speech": mix_speech,
    "A6-speech-multiband": mix_speech_and_compand,
    "A7-speech-bandlimit": mix_speech_and_limit_bandwidth,
    "pitch": shift_pitch_slightly,
    "room": simulate_microphone,
}
TRECVID_AUDIO_EDITS = SAME_SPEED_AUDIO_EDITS | {
    "speed": change_playback_rate_slightly,
    "tempo": change_tempo_slightly,
}

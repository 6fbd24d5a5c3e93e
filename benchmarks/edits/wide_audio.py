"""Audio edits that go beyond those of TRECVID."""

from benchmarks.edits.edit import Edit, EditFactory
from benchmarks.edits.query_builder import SAMPLE_RATE_HZ, QueryBuilder

NORMALIZE_LEVEL = "dynaudnorm=m=50:r=0.1"


def set_pitch(semitones: float) -> Edit:
    """Return an edit that shifts the pitch by `semitones`, at the original tempo."""
    chain = f"rubberband=pitch={2 ** (semitones / 12):.5f}"
    return Edit(chain, settings={"pitch_semitones": semitones})


def set_tempo(speed: float) -> Edit:
    """Return an edit that plays the audio at `speed`, at the original pitch."""
    return Edit(f"atempo={speed}", speed, {"pitch_semitones": 0})


def set_playback_rate(semitones: float) -> Edit:
    """Return an edit that resamples the audio: its pitch and its speed change by `semitones`."""
    rate_hz = round(SAMPLE_RATE_HZ * 2 ** (semitones / 12))
    return Edit(f"asetrate={rate_hz}", rate_hz / SAMPLE_RATE_HZ, {"pitch_semitones": semitones})


def mix_audio(builder: QueryBuilder, overlay_chain: str, gain_db: float) -> Edit:
    """Return an edit that mixes in `overlay_chain`, `gain_db` louder than the copied audio."""
    overlay = builder.add_chain(f"{overlay_chain},{NORMALIZE_LEVEL},volume={gain_db}dB")
    return Edit(f"{NORMALIZE_LEVEL}{_format_mix(builder, overlay)}")


def shift_pitch(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that shifts the pitch up or down by 0.4 to 3 semitones."""
    return set_pitch(builder.draw_uniform(0.4, 3, random_sign=True))


def change_tempo(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that sets the tempo to 0.5 to 0.8, or to 1.4 to 2."""
    speeds = [builder.draw_uniform(0.5, 0.8), builder.draw_uniform(1.4, 2)]
    return set_tempo(builder.rng.choice(speeds))


def change_playback_rate(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that resamples the audio up or down by 3 to 12 semitones."""
    return set_playback_rate(builder.draw_uniform(3, 12, random_sign=True))


def simulate_microphone(builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that imitates a recording in a room: resonance, echoes, clipping and noise."""
    delays_ms = "|".join(str(builder.rng.randrange(low, 2 * low)) for low in (7, 17, 35, 60, 100))
    noise_seed = builder.rng.randrange(999)
    noise = builder.add_chain(f"anoisesrc=c=brown:r={SAMPLE_RATE_HZ}:a=0.2:s={noise_seed}")
    return Edit(
        f"highpass=300,equalizer=1200:o:1:9,aecho=0.7:0.7:{delays_ms}:0.7|0.6|0.5|0.35|0.2,"
        f"dynaudnorm=r=0.1,asoftclip{_format_mix(builder, noise)}"
    )


def add_voice_over(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return an edit that mixes in speech that is 3 to 9 dB louder."""
    return mix_audio(builder, builder.cut_speech(duration_s), builder.draw_uniform(3, 9))


def add_unrelated_audio(builder: QueryBuilder, duration_s: float) -> Edit:
    """Return an edit that mixes in an unrelated clip's audio, up to 6 dB quieter."""
    overlay_chain = builder.cut_unrelated_clip(duration_s).audio
    return mix_audio(builder, overlay_chain, builder.draw_uniform(-6, 0))


def apply_lowpass(_builder: QueryBuilder, _duration_s: float) -> Edit:
    """Return an edit that attenuates frequencies above 5 kHz."""
    return Edit("lowpass=5000")


def _format_mix(builder: QueryBuilder, overlay_label: str) -> str:
    """Return the text that ends the current chain and mixes its output with `overlay_label`."""
    label = builder.create_label()
    return f"{label};{label}{overlay_label}amix=2:duration=first"


# A key is the `edit` column of truth.csv, and part of each query's random seed.
WIDE_AUDIO_EDITS: dict[str, EditFactory] = {
    "wide-pitch": shift_pitch,
    "wide-tempo": change_tempo,
    "tape": change_playback_rate,
    "microphone": simulate_microphone,
    "voice-over": add_voice_over,
    "other-sound-over": add_unrelated_audio,
    "two-seconds": apply_lowpass,
}

"""Reads sound and video: the speech with its times, and then a video's key frames."""

import math
import struct
from io import BytesIO
from typing import Any

import av

from memgov.media import formats
from memgov.media.formats import MAX_MINUTES, MAX_VIDEO_PIXELS, check_limit
from memgov.media.messages import Facts, Passage, Reading

MAX_PASSAGE_CHARACTERS = 400
MAX_FRAMES = 40
MIN_FRAME_SECONDS = 2
# The mean change of a pixel's level, of 255, that makes a frame worth reading.
MIN_FRAME_CHANGE = 0.5
# A header may be a little off about the length.
SLACK_SECONDS, SLACK_SHARE = 0.5, 0.02
# Always named, so that FFmpeg cannot take a file for a playlist and fetch what it lists.
_DEMUXERS = {"m4a": "mp4", "weba": "webm"}
# What a recorder writes as a WAV's size while it does not know it yet.
_UNKNOWN_SIZE_FROM = 0x7FFF_0000
_OGG_HEADER = 27


def _open(data: bytes, name: str) -> Any:
    return av.open(BytesIO(data), "r", format=_DEMUXERS.get(name, name))


def _video_stream(container: Any) -> Any:
    cover = av.stream.Disposition.attached_pic
    return next((s for s in container.streams.video if not s.disposition & cover), None)


def _is_cut_short(data: bytes, name: str) -> bool:
    """Look at the formats whose length FFmpeg takes from what is there."""
    if name == "wav":
        size: int = struct.unpack_from("<I", data, 4)[0]
        return len(data) < size < _UNKNOWN_SIZE_FROM
    if name == "ogg":
        start = data.rfind(b"OggS\0")
        body = start + _OGG_HEADER + data[start + _OGG_HEADER - 1]
        return body + sum(data[start + _OGG_HEADER : body]) > len(data)
    if name == "mp3":
        tag = max(data.find(b"Xing", 0, 4096), data.find(b"Info", 0, 4096))
        flags, _, length = struct.unpack_from(">III", data, tag + 4)
        return bool(tag >= 0 and flags == 15 and len(data) < length * (1 - SLACK_SHARE))
    return False


def check(data: bytes, name: str) -> Facts:
    with _open(data, name) as container:
        video = _video_stream(container) if name in ("mp4", "webm") else None
        streams = [*container.streams.audio[:1], *filter(None, [video])]
        if not streams or any(stream.codec_context is None for stream in streams):
            raise formats.UnsupportedFileError("memgov can decode no sound or video in this file.")
        if video:
            check_limit(video.width * video.height, MAX_VIDEO_PIXELS, "pixels in a frame")
        begin, seconds = (container.start_time or 0) / av.time_base, 0.0
        for packet in container.demux(streams):
            if packet.pts is not None:
                end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                seconds = max(seconds, end - begin)
                check_limit(seconds / 60, MAX_MINUTES, "minutes")
        # Without a header, an MP3's stated length is only FFmpeg's guess.
        stated = 0 if name == "mp3" else (container.duration or 0) / av.time_base - max(0, begin)
    is_short = seconds < stated * (1 - SLACK_SHARE) - SLACK_SECONDS
    if not seconds or is_short or _is_cut_short(data, name):
        raise formats.damaged()
    name = name if video else {"mp4": "m4a", "webm": "weba"}.get(name, name)
    return {"format": name, "seconds": round(seconds, 2)}


def _samples(container: Any, start: float, seconds: int, rate: int) -> Any:
    """Decode a stretch of the sound as mono."""
    import numpy as np

    begin = (container.start_time or 0) / av.time_base + start
    if start:
        container.seek(int(max(0, begin - 1) * av.time_base))
    resampler, pieces, count = av.AudioResampler("flt", "mono", rate), [np.zeros(0, "f")], 0
    for frame in container.decode(audio=0):
        if start and frame.time is not None and frame.time < begin:
            continue
        for mono in resampler.resample(frame):
            pieces.append(mono.to_ndarray()[0])
            count += mono.samples
        if count >= seconds * rate:
            break
    return np.concatenate(pieces)[: seconds * rate]


def _read_speech(container: Any, start: float, length: float) -> tuple[list[Passage], float]:
    """Transcribe one window. Return its passages, and the time at which the next one starts."""
    from memgov.media.readers.whisper import RATE, WINDOW_SECONDS, transcribe

    segments = transcribe(_samples(container, start, WINDOW_SECONDS, RATE))
    following = start + WINDOW_SECONDS
    if following < length and segments and segments[-1].end > WINDOW_SECONDS / 3:
        # The window's end may cut a sentence, so the next window starts with that one.
        is_cut = segments[-1].end > WINDOW_SECONDS - 1 and segments[-1].start > WINDOW_SECONDS / 3
        following = start + (segments.pop().start if is_cut else segments[-1].end)
    passages: list[Passage] = []
    for segment in segments:
        since, until = round(start + segment.start, 1), round(start + segment.end, 1)
        if passages and len(passages[-1]["text"] + segment.text) < MAX_PASSAGE_CHARACTERS:
            passages[-1]["text"] += f" {segment.text}"
            passages[-1]["place"]["end"] = until
        else:
            passages.append(
                {"text": segment.text, "source": "speech", "place": {"start": since, "end": until}}
            )
    return passages, following


def _frame_at(container: Any, seconds: float) -> Any:
    from memgov.media.readers.images import READING_SIDE

    stream, last = _video_stream(container), None
    wanted = (container.start_time or 0) / av.time_base + seconds
    container.seek(int(wanted / stream.time_base), stream=stream)
    for last in container.decode(stream):
        if last.time is None or last.time >= wanted:
            break
    if last is None:
        return None
    picture = last.to_image().rotate(last.rotation, expand=True)
    picture.thumbnail((READING_SIDE, READING_SIDE))
    return picture


def _has_changed(before: Any, after: Any) -> bool:
    from PIL import ImageChops, ImageStat

    if before is None:
        return True
    small = (picture.convert("L").resize((64, 64)) for picture in (before, after))
    return bool(ImageStat.Stat(ImageChops.difference(*small)).mean[0] >= MIN_FRAME_CHANGE)


def _read_frame(container: Any, length: float, first: int) -> Reading:
    """Read the next of some evenly spaced frames that differs from the one before it."""
    from memgov.media.readers.images import look_at

    count = min(MAX_FRAMES, math.ceil(length / MIN_FRAME_SECONDS))
    times = [(number + 0.5) * length / count for number in range(count)]
    before = _frame_at(container, times[first - 1]) if first else None
    for number in range(first, count):
        if (frame := _frame_at(container, times[number])) and _has_changed(before, frame):
            passages, picture = look_at(frame, {"start": round(times[number], 1)})
            following = {"frame": number + 1} if number + 1 < count else None
            return {"passages": passages, "pictures": [picture], "next": following}
    return {"passages": [], "pictures": [], "next": None}


def read(data: bytes, facts: Facts, position: dict[str, Any]) -> Reading:
    length, is_video = facts["seconds"], formats.FORMATS[facts["format"]].kind == formats.VIDEO
    with _open(data, facts["format"]) as container:
        if "frame" in position or not container.streams.audio:
            return _read_frame(container, length, position.get("frame", 0))
        passages, second = _read_speech(container, position.get("second", 0), length)
    following: dict[str, Any] | None = {"frame": 0} if is_video else None
    if second < length - SLACK_SECONDS:
        following = {"second": second}
    return {"passages": passages, "pictures": [], "next": following}

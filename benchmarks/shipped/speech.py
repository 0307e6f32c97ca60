"""A Piper voice says a sentence, and whisper-tiny is half way through writing it down."""

import json
import shutil
from pathlib import Path

import numpy as np

from benchmarks.shipped import tools
from benchmarks.shipped.tools import Inputs, build, downloaded, inputs_of, made, outputs, session

_VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
_WHISPER = "openai/whisper-tiny"
_SENTENCE = " The wind had turned to the north."
_PHONEMES = "ðə wˈɪnd hæd tˈɜːnd tə ðə nˈɔːɹθ."
_TASK = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
_VOICE_RATE, _WHISPER_RATE = 22050, 16000
_LAYERS, _HEADS, _HEAD_SIZE, _PAST = 4, 6, 64, 8


def piper(file: Path) -> Inputs:
    shutil.copyfile(downloaded(*_VOICE), file)
    voice = json.loads(Path(downloaded(_VOICE[0], f"{_VOICE[1]}.json")).read_bytes())
    symbols = ["^", "_", *"_".join(_PHONEMES), "_", "$"]
    ids = [voice["phoneme_id_map"][symbol][0] for symbol in symbols]
    scales = [voice["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array(scales, np.float32),
    }


def whisper_encoder(file: Path) -> Inputs:
    from transformers import WhisperFeatureExtractor

    build(_WHISPER, "fp32", "encoder.onnx", file)
    voice = made(piper, file.parent)
    without_noise = {**np.load(inputs_of(voice)), "scales": np.array([0, 1, 0], np.float32)}
    sound = outputs(session(voice), without_noise)["output"].ravel()
    times = np.arange(0, len(sound), _VOICE_RATE / _WHISPER_RATE)
    resampled = np.interp(times, np.arange(len(sound)), sound)
    found = WhisperFeatureExtractor()(resampled, sampling_rate=_WHISPER_RATE, return_tensors="np")
    return {"audio_features": found["input_features"]}


def whisper_decoder(file: Path) -> Inputs:
    build(_WHISPER, "fp32", "decoder.onnx", file)
    encoder = made(whisper_encoder, file.parent)
    heard = outputs(session(encoder), np.load(inputs_of(encoder)))
    cache = {name.replace("present", "past"): heard[name] for name in heard if "present" in name}
    cache |= {
        f"past_{part}_self_{layer}": np.zeros((1, _HEADS, 0, _HEAD_SIZE), np.float32)
        for layer in range(_LAYERS)
        for part in ("key", "value")
    }
    tokens = tools.tokenizer(_WHISPER).encode(_TASK + _SENTENCE, add_special_tokens=False)
    ids = np.array([tokens.ids], np.int32)
    first, then = {"input_ids": ids[:, :_PAST], **cache}, {"input_ids": ids[:, _PAST:]}
    return tools.stepped(file, first, then, "past")

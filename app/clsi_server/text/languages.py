"""The languages that we know: their stemmers, their stop words, and which of them a sample is written in."""

from collections.abc import Sequence
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from clsi_server.text.markup import strip_markup
from clsi_server.text.splitter import EXTRAS, split
from clsi_server.text.stop_lists import stop_list

DEFAULT = "english"
OTHER = "other"

# Names and ISO 639-1 codes.
_STEMMED = {
    "arabic": "ar", "armenian": "hy", "basque": "eu", "catalan": "ca", "czech": "cs", "danish": "da", "dutch": "nl",
    "english": "en", "esperanto": "eo", "estonian": "et", "finnish": "fi", "french": "fr", "german": "de",
    "greek": "el", "hindi": "hi", "hungarian": "hu", "indonesian": "id", "irish": "ga", "italian": "it",
    "lithuanian": "lt", "nepali": "ne", "norwegian": "no", "persian": "fa", "polish": "pl", "portuguese": "pt",
    "romanian": "ro", "russian": "ru", "serbian": "sr", "sesotho": "st", "spanish": "es", "swedish": "sv",
    "tamil": "ta", "turkish": "tr", "yiddish": "yi",
}  # fmt: skip
_UNSPACED = {"chinese": "zh", "japanese": "ja", "korean": "ko", "thai": "th"}
_UNSTEMMED = {
    "afrikaans": "af", "bengali": "bn", "bulgarian": "bg", "hebrew": "he", "latvian": "lv", "marathi": "mr",
    "slovak": "sk", "slovenian": "sl", "swahili": "sw", "tagalog": "tl", "ukrainian": "uk", "urdu": "ur",
    "vietnamese": "vi",
}  # fmt: skip
_OLDER_STEMMERS = {"porter": "en", "dutch_porter": "nl"}
_CODES = _OLDER_STEMMERS | _STEMMED | _UNSPACED | _UNSTEMMED
LANGUAGES = (*sorted(_CODES), OTHER)

# These write a compound as one word.
COMPOUNDING = frozenset({
    "afrikaans", "danish", "dutch", "dutch_porter", "estonian", "finnish", "german", "hungarian", "norwegian",
    "swedish",
})  # fmt: skip

# Each script, by the first word of its letters' Unicode names, and the languages that are written in it.
# The first one's stemmer serves that script in a collection of any language that is not listed with it.
_WRITTEN_IN = {
    "ARABIC": ("arabic", "persian", "urdu"),
    "ARMENIAN": ("armenian",),
    "BENGALI": ("bengali",),
    "CYRILLIC": ("russian", "bulgarian", "serbian", "ukrainian"),
    "DEVANAGARI": ("hindi", "marathi", "nepali"),
    "GREEK": ("greek",),
    "HEBREW": ("hebrew", "yiddish"),
    "TAMIL": ("tamil",),
}
LATIN = "LATIN"
_NOT_LATIN = {*_UNSPACED, *(language for languages in _WRITTEN_IN.values() for language in languages)} - {"serbian"}
_WRITTEN_IN[LATIN] = (DEFAULT, *sorted(_CODES.keys() - _NOT_LATIN))

_NAMES = {code: name for name, code in _CODES.items()} | {
    **dict.fromkeys(["hr", "bs"], "serbian"),
    **dict.fromkeys(["wuu", "yue"], "chinese"),
    **dict.fromkeys(["ary", "arz"], "arabic"),
    "nn": "norwegian",
    "ms": "indonesian",
    "zxx": DEFAULT,  # no language at all
}

_SAMPLE_CHARACTERS = 20_000
_TEXT_CHARACTERS = 200
_FEWEST_WORDS = 5
_PLAINLY_ENGLISH = 0.15
_CONFIDENT = 0.9


def language_of_script(script: str, language: str) -> str:
    """The language that a word in this script is taken to be in, in a collection of the given language."""
    languages = _WRITTEN_IN.get(script, (OTHER,))
    return language if language == OTHER or language in languages else languages[0]


def stemmer_of(language: str) -> str | None:
    """The name of the Snowball algorithm."""
    return language if language in _STEMMED or language in _OLDER_STEMMERS else None


def code_of(language: str) -> str | None:
    """The ISO 639-1 code; None for `other`."""
    return _CODES.get(language)


@cache
def stop_words_of(language: str) -> frozenset[str]:
    """A language's stop words, folded."""
    return stop_list(_CODES.get(DEFAULT if language in _UNSPACED else language, ""))


def detect_language(sample: Sequence[str]) -> str:
    """The language that most of the sample is in: English, unless there is good evidence of another."""
    spread = sample[:: max(1, len(sample) * _TEXT_CHARACTERS // (4 * _SAMPLE_CHARACTERS))]
    text = "\n".join(text[: max(_TEXT_CHARACTERS, _SAMPLE_CHARACTERS // len(spread))] for text in spread)
    words = [word for word in split(text) if not word.text.startswith(EXTRAS) and not any(map(str.isdigit, word.text))]
    # The identifier takes half a second and 80 MB to load, which English prose need not pay.
    # Other languages share the shortest English stop words.
    english = sum(len(word.text) > 2 and word.text in stop_words_of(DEFAULT) for word in words)
    if len(words) < _FEWEST_WORDS or english > _PLAINLY_ENGLISH * len(words):
        return DEFAULT
    ranked = [(_NAMES.get(code, code), probability) for code, probability in _identifier().rank(strip_markup(text))]
    best = ranked[0][0]
    # Names and codes in Latin letters look a little like many languages. In another script, any guess beats English.
    is_latin = 2 * sum(word.text.isascii() for word in words) > len(words)
    if is_latin and sum(probability for name, probability in ranked if name == best) < _CONFIDENT:
        return DEFAULT
    return best if best in _CODES else OTHER


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

"""What a half-typed word may become."""

from unicodedata import lookup, name, normalize

_LAST = "\U0010ffff"
_INITIALS, _VOWELS, _FINALS = range(0x1100, 0x1113), range(0x1161, 0x1176), range(0x11A8, 0x11C3)
_SYLLABLES = range(0xAC00, 0xD7A4)
# A second key turns o into wa, wae or oe; u into weo, we or wi; and eu into yi. Each run is in Unicode's order.
_LAST_DIPHTHONG = {"\u1169": "\u116c", "\u116e": "\u1171", "\u1173": "\u1174"}
_FINAL = "HANGUL JONGSEONG "


def completions_of(word: str) -> list[tuple[str, str]]:
    """Ranges low <= w < high, which do not overlap, of the words w that typing more of a folded word can give.

    That is those that start with it, except in Hangul, where the next key changes the last syllable: 사 may become 산,
    and 삭 may become 삯 or 사과. A range that is a syllable longer than the word holds pairs, which are joined words.
    """
    head, last = word[:-1], word[-1:]
    if last and ord(last) in _INITIALS:
        return [(word, word + _LAST), _syllables(head, last, chr(_VOWELS[0]), chr(_VOWELS[-1]))]
    if not last or ord(last) not in _SYLLABLES:
        return [(word, word + _LAST)]
    initial, vowel, *final = list(normalize("NFD", last))
    if not final:
        return [_syllables(head, initial, vowel, _LAST_DIPHTHONG.get(vowel, vowel))]
    # Unicode names a final of two consonants after both, as in RIEUL-KIYEOK.
    consonants = name(final[0]).removeprefix(_FINAL)
    longer = [chr(point) for point in _FINALS if name(chr(point)).startswith(f"{_FINAL}{consonants}-")]
    stays, _, moves = consonants.rpartition("-")
    shorter = normalize("NFC", initial + vowel + (lookup(_FINAL + stays) if stays else ""))
    words = [word, *(head + normalize("NFC", initial + vowel + other) for other in longer)]
    following = _syllables(head + shorter, lookup(f"HANGUL CHOSEONG {moves}"), chr(_VOWELS[0]), chr(_VOWELS[-1]))
    return [*((each, each + _LAST) for each in words), following]


def _syllables(head: str, initial: str, first_vowel: str, last_vowel: str) -> tuple[str, str]:
    low, high = normalize("NFC", initial + first_vowel), normalize("NFC", initial + last_vowel + chr(_FINALS[-1]))
    return head + low, head + high + _LAST

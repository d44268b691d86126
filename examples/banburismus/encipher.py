"""Prints letters.csv: the lines of messages.txt, enciphered and laid side by side in pairs."""

import random
from pathlib import Path
from string import ascii_uppercase as ALPHABET

SETTINGS = {"A": 1, "B": 1, "C": 3, "D": 3}
PAIRS = ["AB", "AC", "BD", "CD"]


def encipher(text: str, setting: int) -> list[str]:
    """Like a rotor machine, uses a new alphabet at each letter. The setting fixes their order."""
    machine = random.Random(setting)
    letters = (letter for letter in text.upper() if letter in ALPHABET)
    return [machine.sample(ALPHABET, 26)[ALPHABET.index(letter)] for letter in letters]


texts = Path(__file__).with_name("messages.txt").read_text().splitlines()
ciphers = {name: encipher(text, SETTINGS[name]) for name, text in zip(SETTINGS, texts, strict=True)}
print("pair,top,bottom")
for pair in PAIRS:
    for top, bottom in zip(ciphers[pair[0]], ciphers[pair[1]], strict=False):
        print(f"{pair},{top},{bottom}")

"""Simulated states of a two-player card game, nested as in the Hearthstone contest.

The rules are a toy: each turn a player draws, plays what they can afford and attacks. Heroes differ
in whether they go for the opponent or for the board, so the same state is worth more to some.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

HEROES = (7, 31, 274, 637, 671, 813, 893, 930, 1066)
Card = dict[str, Any]


def _card(number: int) -> Card:
    cost = 1 + number % 6
    if number % 5 == 0:
        return {"id": 100 + number, "type": "SPELL", "crystals_cost": cost}
    stats = {
        "attack": cost + number % 3 - 1,
        "hp": cost + number // 7 % 3,
        "taunt": number % 4 == 0,
    }
    return {"id": 100 + number, "type": "MINION", "crystals_cost": cost, **stats}


@dataclass
class _Player:
    hero: int
    hp: int = 30
    hand: list[Card] = field(default_factory=list)
    board: list[Card] = field(default_factory=list)

    def shown(self, crystals: int) -> dict[str, Any]:
        return {
            "hero": {"hero_card_id": HEROES[self.hero], "hp": self.hp},
            "stats": {"crystals_all": crystals, "hand_count": len(self.hand)},
            "played_cards": [{k: v for k, v in card.items() if k != "type"} for card in self.board],
        }

    def play(self, other: "_Player", crystals: int, rng: np.random.Generator) -> None:
        for minion in self.board:
            guards = [card for card in other.board if card["taunt"]]
            if guards or (other.board and rng.random() > 0.2 + self.hero / 12):
                (guards or other.board)[0]["hp"] -= minion["attack"]
                other.board = [card for card in other.board if card["hp"] > 0]
            else:
                other.hp -= minion["attack"]
        self.hand.append(_card(int(rng.integers(30))))
        for card in sorted(self.hand, key=lambda card: -card["crystals_cost"]):
            if card["crystals_cost"] <= crystals and rng.random() < 0.7:
                crystals -= card["crystals_cost"]
                self.hand.remove(card)
                if card["type"] == "SPELL":
                    other.hp -= card["crystals_cost"] + self.hero % 3
                else:
                    self.board.append(card)


def game_states(games: int, seed: int) -> Iterator[dict[str, Any]]:
    """A few states from each game. `decision` is 1 if the player whose turn it is went on to win."""
    rng, count = np.random.default_rng(seed), 0
    for game in range(games):
        players = [
            _Player(int(rng.integers(9)), hand=[_card(int(n)) for n in rng.integers(30, size=3)])
            for _ in "ab"
        ]
        states, turn = [], 0
        while min(player.hp for player in players) > 0:
            own, other, crystals = players[turn % 2], players[1 - turn % 2], min(10, turn // 2 + 1)
            if rng.random() < 0.3:
                shown = own.shown(crystals) | {"hand": [dict(card) for card in own.hand]}
                states.append(
                    {"turn": turn + 1, "player": shown, "opponent": other.shown(crystals)}
                )
            own.play(other, crystals, rng)
            turn += 1
        for state in states:
            count += 1
            won = int((turn - state["turn"]) % 2 == 0)  # type: ignore[operator]
            yield {
                "gamestate_id": seed * 10**6 + count,
                "game_id": seed * 10**6 + game,
                "decision": won,
                **state,
            }

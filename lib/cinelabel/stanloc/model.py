"""A trained STAN-LOC model, and the way from a sweep and a query to clips."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from scipy.special import expit, log_softmax

from cinelabel.base.arrays import Floats, Pixels, Weights, covered
from cinelabel.base.errors import InputError
from cinelabel.base.parallel import in_parallel
from cinelabel.cine.cine import Cine
from cinelabel.cine.geometry import Box, Viewport
from cinelabel.cine.read import find_cines, read_cine
from cinelabel.measure.results import source
from cinelabel.models.runtime import Graph, Runner
from cinelabel.models.tasks import ViewTask
from cinelabel.stanloc import decision, matching
from cinelabel.stanloc.card import ViewCard
from cinelabel.stanloc.engine import Engine, Features
from cinelabel.stanloc.profile import END, INSIDE, START
from cinelabel.stanloc.results import Clip, Curves, Location, Views
from cinelabel.stanloc.selection import novelty, select

CACHED_BYTES = 300 * 2**20
RIVAL = 0.2  # the probability at which a second view is named for the query
MATCHED = "The view is not one that this model was taught, so frames were matched by their looks alone."
UNKNOWN = (
    "The view is unknown: this model was not taught it, and no frame is from the same recording as the picture. "
    "To teach it, put examples in a subfolder per view and run `cinelabel train FOLDER --out MODEL`."
)


@dataclass(frozen=True, eq=False)
class ViewModel:
    card: ViewCard
    engine: Engine
    added: Mapping[str, Features] = field(default_factory=dict)  # the user's own stills, by view
    _cache: LRUCache[object, Features] = field(
        default_factory=lambda: LRUCache(CACHED_BYTES, _size), init=False, repr=False
    )
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)

    @classmethod
    def of(cls, card: ViewCard, weights: Weights, folder: Path | None = None) -> "ViewModel":
        """`folder` is where the model was loaded from, and may hold its graphs."""
        return cls(card, Engine(card, weights, folder))

    @property
    def weights(self) -> Weights:
        return self.engine.weights

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return self.engine.graphs

    @property
    def runner(self) -> Runner:
        """The encoder's, which is nearly all of the work."""
        return self.engine.runners[0]

    @property
    def views(self) -> tuple[str, ...]:
        """The names that can be asked for."""
        return tuple(dict.fromkeys([*self.card.views, *self.added]))

    @property
    def task(self) -> ViewTask:
        return self.card.task

    @property
    def version(self) -> str:
        return self.card.version

    @property
    def site_examples(self) -> bool:
        """Whether it holds pictures that were added to it at this site."""
        return bool(self.added)

    @property
    def finder(self) -> None:
        """It looks at the whole cine, so nothing finds frames for it."""

    def with_finder(self, finder: object) -> "ViewModel":
        return self

    def with_card(self, **changes: object) -> "ViewModel":
        """For changes that leave the networks as they are, so that they need not be loaded again."""
        return replace(self, card=self.card.model_copy(update=changes))

    def with_bank(self, folder: Path) -> "ViewModel":
        """The same model with more examples: the stills in each subfolder, whose name is their view."""
        added = {}
        for view in sorted(folder.iterdir()) if folder.is_dir() else ():
            if stills := [_bank_still(path) for path in find_cines(view)]:
                images = (next(still.render(still.viewport(self.card.shape), [len(still) // 2])) for still in stills)
                added[self._known(view.name) or view.name] = self.engine.encode(images)
        if not added:
            raise InputError(f"{folder} has no examples: it needs a subfolder of stills for each view.")
        return replace(self, added=added)

    def locate(
        self, cine: Cine, *, view: str | None = None, query: Cine | None = None, query_frame: int | None = None
    ) -> Location:
        """Find a view, given either its name or a picture of it: a still, or `query_frame` of any cine."""
        if query is not None and view is None:
            return self._by_example(cine, query, query_index(query, query_frame))
        if view is None or query is not None:
            raise InputError("Give either the name of a view or a query picture.")
        if (name := self.view_named(view)) not in self.card.views:
            return self._by_matching(cine, self.added[name].thumbnails, name)
        return self._by_view(cine, self.features(cine).tokens, name)

    def views_in(self, cine: Cine) -> Views:
        """Which of the taught views a cine shows."""
        tokens = self.features(cine).tokens
        likeliest = self.engine.classify(tokens).argmax(1) - 1
        shares = {}
        for index, view in enumerate(self.card.views):
            inside = covered(((clip.start, clip.end) for clip in self._by_view(cine, tokens, view).clips), len(cine))
            # The paper's head gives every view a clip, so the classifier must agree.
            if (inside & (likeliest == index)).any():
                shares[view] = round(float((inside & (likeliest == index)).mean()), 4)
        shares = dict(sorted(shares.items(), key=lambda item: -item[1]))
        first = next(iter(shares), None)
        return Views(**source(cine, self.card), status="found" if shares else "unknown", view=first, views=shares)

    def search(self, tokens: Floats, view: str, example: Floats | None = None) -> tuple[list[Clip], Curves]:
        """Every candidate clip of a taught view, however faint. `example` holds the tokens of the user's picture."""
        engine, profile, index = self.engine, self.card.profile, self.card.views.index(view)
        # Only this view's examples are offered, so selection cannot turn the query into another view.
        bank = self.weights["bank"][np.equal(self.card.bank, index)]
        bank = np.concatenate([bank, self.added[view].tokens]) if view in self.added else bank
        chosen = select(tokens, engine.classify(tokens)[:, index + 1], bank, profile.distance, profile.selected)
        if example is None or not profile.attends:
            query, belief = (chosen if len(chosen) else bank[:1]).mean(0), np.eye(len(self.card.views))[index]
        else:
            query, belief = np.concatenate([chosen, example[None]]).mean(0), engine.classify(example)[1:]
        logits = engine.scan(tokens, query, belief / belief.max())

        log_start, log_end = log_softmax(logits[:, START]), log_softmax(logits[:, END])
        if profile.scores_frames:
            score = expit(logits[:, INSIDE])
            return decision.candidates(score, log_start, log_end), _curves(score, log_start, log_end)
        between = np.exp(log_start).cumsum() * np.exp(log_end)[::-1].cumsum()[::-1]
        return [decision.one_clip(log_start, log_end)], _curves(between, log_start, log_end)

    def view_of(self, example: Floats) -> str | None:
        """The taught view that a picture shows, from its tokens; None if it is unknown."""
        chances, card = self.engine.classify(example), self.card
        if chances[0] > card.most_unknown or novelty(example[None], self.weights["bank"])[0] > card.most_novelty:
            return None
        return card.views[int(chances[1:].argmax())]

    def features(self, cine: Cine) -> Features:
        """Nearly all of the work, so it is kept for as long as the file is unchanged."""
        stat = cine.path.stat() if cine.path else None
        key = (cine.path, stat.st_ino, stat.st_size, stat.st_ctime_ns) if stat else cine
        return self._kept(key, partial(self.engine.sweep, cine))

    def forget(self) -> None:
        with self._lock:
            self._cache.clear()

    def view_named(self, view: str) -> str:
        if (name := self._known(view)) is None:
            raise InputError(f"There is no view '{view[:64]}'. This model knows {', '.join(self.views)}.")
        return name

    def _kept(self, key: object, make: Callable[[], Features]) -> Features:
        with self._lock:
            features = self._cache.get(key)
        if features is None:
            features = make()
            if _size(features) <= CACHED_BYTES:
                with self._lock:
                    self._cache[key] = features
        return features

    def _known(self, view: str) -> str | None:
        return next((name for name in self.views if name.casefold() == view.strip().casefold()), None)

    def _by_example(self, cine: Cine, query: Cine, frame: int) -> Location:
        # Matching depends on framing, and a picture from the sweep's own screen is best framed as the sweep is.
        framings = query.viewport(self.card.shape), _framed_like(query, cine, self.card.shape)
        images = [image for framing in framings for image in query.render(framing, [frame])]
        key = hashlib.sha256(images[0].tobytes()).digest()
        (example,) = self._kept(key, partial(self.engine.example, images[0])).tokens
        small = matching.thumbnails(images)
        if (view := self.view_of(example)) is None:
            return self._by_matching(cine, small, None)
        features = self.features(cine)
        answer = self._by_view(cine, features.tokens, view, example)
        # If the sweep holds the picture itself and the view is not there, the classifier has misnamed the picture.
        similarity, steadiness = matching.compare(features.thumbnails, small)
        own = similarity >= matching.SAME_RECORDING
        near = [(max(0, clip.start - decision.REACH), clip.end + decision.REACH) for clip in answer.clips]
        # A format-1 classifier names every picture, so for it a recording that is spliced in is itself the answer.
        spliced = self.card.format == 1 and (steadiness[np.flatnonzero(np.diff(own)) + 1] < matching.CUT).any()
        if own.any() and (spliced or not (own & covered(near, len(cine))).any()):
            return self._by_matching(cine, small, None)
        return answer.model_copy(update={"reason": self._with_rival(answer.reason, example)})

    def _with_rival(self, reason: str | None, example: Floats) -> str | None:
        """A clip's score says nothing of the query, whose view may have been a close call."""
        ranked = sorted(zip(self.engine.classify(example)[1:], self.card.views, strict=True), reverse=True)
        if len(ranked) < 2 or ranked[1][0] < RIVAL:
            return reason
        doubt = f"The picture was taken for {ranked[0][1]}, but may show {ranked[1][1]}. To be sure, ask by name."
        return f"{reason} {doubt}" if reason else doubt

    def _by_view(self, cine: Cine, tokens: Floats, view: str, example: Floats | None = None) -> Location:
        clips, curves = self.search(tokens, view, example)
        found = tuple(clip for clip in clips if clip.score >= self.card.least_score)
        return Location(
            **source(cine, self.card),
            status="found" if found else "absent",
            reason=None if found else f"No part of the sweep shows {view}.",
            clips=found,
            view=view,
            untrained=False,
            evidence=curves,
        )

    def _by_matching(self, cine: Cine, queries: Pixels, view: str | None) -> Location:
        batches = cine.batches(cine.viewport(self.card.shape), range(len(cine)), 16)
        small = in_parallel(partial(lambda batch: matching.thumbnails(batch()), batch) for batch in batches)
        similarity, steadiness = matching.compare(np.concatenate(list(small)), queries)
        clips = matching.matches(similarity, steadiness)
        inside = covered(((clip.start, clip.end) for clip in clips), len(cine))
        return Location(
            **source(cine, self.card),
            status="found" if clips else "unknown",
            reason=MATCHED if clips else UNKNOWN,
            clips=tuple(clips),
            view=view,
            untrained=True,
            score_kind="similarity",
            evidence=_curves(similarity, *decision.edges(inside.astype(float))),
        )


def query_index(query: Cine, frame: int | None) -> int:
    if frame is None and len(query) > 1:
        raise InputError(f"The query has {len(query)} frames: say which of them shows the view.")
    if not 0 <= (frame or 0) < len(query):
        raise InputError(f"The query has no frame {frame}: its frames are 0 to {len(query) - 1}.")
    return frame or 0


def _size(features: Features) -> int:
    return sum(part.nbytes for part in features)


def _bank_still(path: Path) -> Cine:
    try:
        return read_cine(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _curves(score: Floats, log_start: Floats, log_end: Floats) -> Curves:
    start, end = (np.exp(each).round(7).tolist() for each in (log_start, log_end))
    return Curves(score=score.round(4).tolist(), start=start, end=end)


def _framed_like(query: Cine, sweep: Cine, shape: tuple[int, int]) -> Viewport:
    like = sweep.viewport(shape)
    x, y = query.columns / sweep.columns, query.rows / sweep.rows
    box = like.box
    return replace(like, box=Box(int(box.x0 * x), int(box.y0 * y), int((box.x1 + 0.5) * x), int((box.y1 + 0.5) * y)))

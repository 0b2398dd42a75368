// Pairs from images that are labelled by person.
#pragma once

#include "ccnn/io/listings/detail/class_names.hpp"
#include "ccnn/io/pairs/detail/pair_folds.hpp"
#include "ccnn/io/splits/detail/pictures.hpp"

namespace ccnn::detail {

using Person = std::vector<Index>;  ///< The rows of their images.
using People = std::vector<Person>;

/// Each picture counts once, in the first split that has it. One that is filed under two people
/// could tie two folds together, and so is left out.
inline People people_in(Listing& listing, std::vector<ImageId> const& ids) {
  normalise_labels(listing.images);
  std::map<ImageId, std::set<std::string>> owners;
  for (std::size_t row = 0; row < ids.size(); ++row)
    owners[ids[row]].insert(listing.images[row].label);
  std::map<std::pair<Split, std::string>, Person> by_name;
  std::set<ImageId> seen;
  std::vector<std::size_t> rows(ids.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::stable_sort(rows.begin(), rows.end(), [&](std::size_t a, std::size_t b) {
    return listing.images[a].split < listing.images[b].split;
  });
  for (std::size_t const row : rows) {
    auto const& image = listing.images[row];
    auto const& names = owners.at(ids[row]);
    bool const is_first = seen.insert(ids[row]).second;
    if (is_first && names.size() == 1) {
      by_name[{image.split, image.label}].push_back(static_cast<Index>(row));
      continue;
    }
    listing.notes.leave_out(names.size() > 1 ? "filed under two people" : "a copy of another",
                            image.path.string());
    if (!is_first) continue;
    listing.notes.warnings.push_back(text(image.path.string(), ": this image is left out, since ",
                                          some_of({names.begin(), names.end()}), " all have it"));
  }
  std::set<std::string> names;
  People people;
  for (auto& [name, person] : by_name) {
    names.insert(name.second);
    people.push_back(std::move(person));
  }
  warn_of_like_names({names.begin(), names.end()}, listing.notes);
  return people;
}

/// Each image is matched with up to three others of its person, so the pairs grow only as the
/// images do. For each such pair, one of its images is mismatched with someone else's in the fold.
inline void draw_pairs_among(People const& people, int fold, Random random,
                             std::vector<PairList::Pair>& pairs) {
  constexpr Index partners = 3;
  constexpr Index tries = 8;
  std::vector<Index> everyone;
  for (auto const& person : people) everyone.insert(everyone.end(), person.begin(), person.end());
  std::set<std::pair<Index, Index>> drawn;
  auto const add = [&](Index first, Index second, bool same) {
    bool const is_new = drawn.insert(std::minmax(first, second)).second;
    if (is_new) pairs.push_back({first, second, same, fold});
    return is_new;
  };
  Index draws = 0;
  for (Index start = 0; auto const& person : people) {
    Index const own = std::ssize(person);
    for (Index step = 1; step <= std::min(partners, own - 1); ++step) {
      for (Index i = 0; i < own; ++i) {
        if (!add(person.data()[i], person.data()[(i + step) % own], true)) continue;
        for (Index attempt = 0; attempt < tries; ++attempt) {
          Index const other = random.below(std::ssize(everyone) - own, draws++);
          if (add(person.data()[i], everyone.data()[other < start ? other : other + own], false))
            break;
        }
      }
    }
    start += own;
  }
}

/// As many folds as can each have pairs of both kinds, which may be none.
inline std::vector<People> deal_people(People people, Random random) {
  random.fork("people").shuffle(std::span(people));
  // Those with the most images are dealt first, each to the fold that has the fewest.
  std::stable_sort(people.begin(), people.end(),
                   [](auto const& a, auto const& b) { return a.size() > b.size(); });
  Index const with_pairs =
      std::count_if(people.begin(), people.end(), [](auto const& one) { return one.size() > 1; });
  Index const count = std::min({most_drawn_folds, with_pairs, std::ssize(people) / 2});
  if (count == 0) return {};
  std::vector<People> folds(static_cast<std::size_t>(count));
  std::vector<std::pair<bool, Index>> loads(folds.size());  // Has it two people; its images.
  for (auto& person : people) {
    auto const fold =
        static_cast<std::size_t>(std::min_element(loads.begin(), loads.end()) - loads.begin());
    random.fork(person[0]).shuffle(std::span(person));
    loads[fold] = {!folds[fold].empty(), loads[fold].second + std::ssize(person)};
    folds[fold].push_back(std::move(person));
  }

  return folds;
}

/// No person is in two folds, unless the splits have them so. The people of a test split, or else
/// of a val split, are the one fold to test on, and those of any other are left out.
inline PairList draw_pairs(Listing listing, DatasetOptions const& options) {
  Random const random(options.seed);
  bool const by_position = options.draws_by_position;
  for (auto& image : listing.images) {
    if (by_position) image.split = Split::train;  // As the checkpoint was trained.
  }
  auto const ids = identify_pictures(paths_of(listing.images), options.exact_copies);
  auto const& images = listing.images;
  auto const has = [&](Split split) {
    return std::any_of(images.begin(), images.end(),
                       [&](auto const& image) { return image.split == split; });
  };
  Split const tested_split = has(Split::test) ? Split::test : Split::validation;
  People trained;
  People tested;
  for (auto& person : people_in(listing, by_position ? ids.files : ids.pictures)) {
    Split const split = images.data()[person[0]].split;
    if (split == Split::train || split == tested_split) {
      (split == Split::train ? trained : tested).push_back(std::move(person));
      continue;
    }
    for (Index const image : person)
      listing.notes.leave_out(text("in the ", name_of(split), " split"), images.data()[image].path);
  }
  auto const people = trained.size() + tested.size();
  auto folds = deal_people(std::move(trained), random);
  if (has(tested_split)) {
    require_of_file(!folds.empty() && !deal_people(tested, random).empty(), listing.source,
                    "to draw pairs, the train and the ", name_of(tested_split),
                    " split each need two people, one of them with two different images");
    folds.insert(folds.begin(), std::move(tested));
  }
  require_of_file(folds.size() >= 2, listing.source,
                  "there is no pairs.txt, and to draw pairs takes four people's folders, two of "
                  "them with two different images; there are ",
                  people);

  PairList list{.paths = paths_of(images),
                .pairs = {},
                .folds = static_cast<int>(folds.size()),
                .folds_were_drawn = true,
                .pairs_were_drawn = true,
                .has_test_list = has(tested_split),
                .notes = std::move(listing.notes),
                .ids = ids.files};
  for (int fold = 0; auto const& members : folds) {
    draw_pairs_among(members, fold, random.fork("pairs").fork(fold), list.pairs);
    ++fold;
  }
  list.balance();
  mark_shared_pairs(list, ids.pictures);
  std::vector<bool> is_unused(list.paths.size(), true);
  for (auto const& pair : list.pairs) {
    for (Index const image : {pair.first, pair.second})
      is_unused[static_cast<std::size_t>(image)] = false;
  }
  for (auto const& members : folds) {
    for (auto const& person : members) {
      for (Index const image : person) {
        if (is_unused[static_cast<std::size_t>(image)])
          list.notes.leave_out("in no drawn pair", list.paths.data()[image].string());
      }
    }
  }
  list.remove_images(is_unused);
  list.notes.understood.push_back(text(
      "The pairs are drawn from ", people, " people's folders: as many matched as mismatched, and ",
      list.has_test_list ? text("those of the ", name_of(tested_split), " split tested on.")
                         : "no person in two folds."));
  return list;
}

}  // namespace ccnn::detail

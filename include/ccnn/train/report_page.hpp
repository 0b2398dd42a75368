// A review as one HTML page, which needs no other file, no script and no network.
#pragma once

#include "ccnn/train/detail/report_sections.hpp"

namespace ccnn {

/// It shows the curves, the worst mistakes, the accuracy by class and the confusion matrix; and for
/// a tree each leaf's images, with a table of leaf against view.
inline void write_report_page(std::filesystem::path const& path, Review const& review) {
  detail::replace_file(path, [&](std::ostream& html) {
    html.imbue(std::locale::classic());
    html << R"(<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Training report</title>
<style>
body { font: 15px/1.4 sans-serif; color: #222; background: white; max-width: 86em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 2em }
.curves svg { width: 32em; max-width: 100% }
.images { display: flex; flex-wrap: wrap; gap: 1em }
figure { margin: 0; width: 140px; font-size: 12px; overflow-wrap: anywhere }
img { width: 100% }
i { color: #b3300c; font-style: normal }
small { color: #666 }
.scrolls { max-height: 30em; overflow: auto }
.wide { overflow-x: auto }
table { border-collapse: collapse }
th, td { padding: .2em .8em; border-bottom: 1px solid #eee }
th { text-align: left; font-weight: normal }
td { text-align: right }
tr:first-child th { font-weight: bold; position: sticky; top: 0; background: white }
</style>
<h1>Training report</h1>
)";
    detail::ReportSections sections(html, review);
    sections.summary();
    sections.curves();
    sections.worst_images();
    sections.accuracy_by_class();
    sections.confusion_matrix();
    sections.leaves_by_view();
    sections.leaves();
  });
}

}  // namespace ccnn

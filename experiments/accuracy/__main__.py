"""jwnn's error over the best peer's, on tables, classes, plants, series and streams."""

from experiments import report
from experiments.accuracy import measuring, ratios, records
from experiments.accuracy.suites import SUITES


def main() -> None:
    parser = report.options(__doc__)
    add = parser.add_argument
    add("suites", nargs="*", help=f"only these of {', '.join(SUITES)}")
    add("--quick", action="store_true", help="small tables, one split, a plant and a series")
    add("--against", default="0.2.0", metavar="NAME", help="the kept record to compare with")
    add("--keep", metavar="NAME", help="measure into the kept record of this name, or show it")
    options = parser.parse_args()
    if not options.data:
        parser.error("--data is needed")
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}")
    if options.write and (options.quick or options.suites):
        parser.error("--write needs the whole benchmark")
    if not records.kept(options.against).exists():
        parser.error(f"there is no kept record {options.against!r}")

    suites = [SUITES[name] for name in options.suites or SUITES]
    cases = [suite.quick if options.quick else suite.full for suite in suites]
    everything = [case for own in cases for case in own]
    path = records.kept(options.keep) if options.keep else records.of_this_source()
    measuring.complete(options.data, everything, records.PEERS, peers=True)
    measuring.complete(options.data, everything, path, peers=False)

    found = [records.read(one) for one in (path, records.PEERS, records.kept(options.against))]
    groups = [one for own in zip(suites, cases, strict=True) for one in ratios.groups(*own, *found)]
    details = "\n\n".join(ratios.details(group, options.against) for group in groups)
    report.publish("accuracy.md", "details", details, options.write)
    report.publish(
        "accuracy.md", "overview", ratios.overview(groups, options.against), options.write
    )


if __name__ == "__main__":
    main()

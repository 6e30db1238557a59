"""`genbound reproduce`."""

from genbound.cli.commands import Reproduce
from genbound.cli.output import Shown
from genbound.core.errors import InputError, require
from genbound.core.layout import headed
from genbound.experiments.catalog import EXPERIMENTS
from genbound.experiments.data import own_tables, usual_tables
from genbound.experiments.networks.data import own_images, usual_images
from genbound.experiments.report import FILES, Report
from genbound.store import atomic


def reproduce(given: Reproduce) -> Shown:
    name, data = given.name, given.data
    if given.listing or name is None:
        findings = [(one.name, one.finding) for one in EXPERIMENTS.values()]
        keys = ("name", "finding", "criteria")
        listed = [{key: getattr(one, key) for key in keys} for one in EXPERIMENTS.values()]
        text = headed("Run one with: genbound reproduce NAME", findings)
        return Shown(text, {"experiments": listed})
    if not data and (given.target or given.drop):
        raise InputError("--target and --drop go with --data; name the table too")
    if (experiment := EXPERIMENTS.get(name)) is None:
        raise InputError(f"there is no experiment {name!r}; choose from {', '.join(EXPERIMENTS)}")
    if given.out is not None:
        atomic.check_folder_is_free(given.out, overwrite=given.overwrite, ours=FILES)
    if len(data) > experiment.most_tables:
        raise InputError(f"{name} takes at most {experiment.most_tables} --data; give fewer")
    if not experiment.most_rows:
        if given.target or given.drop:
            raise InputError(f"{name} runs on images; leave out --target and --drop")
        require("torch", name, '"genbound[torch]"')
        images, notes = (own_images(data[0]), []) if data else usual_images(given.offline)
        report = Report(experiment, [images], notes, experiment.run(images))
    elif data:
        report = Report.run(experiment, own_tables(data, given.target, given.drop, given.options))
    else:
        report = Report.run(experiment, *usual_tables(experiment, given.offline))
    folder = report.save(given.out, overwrite=given.overwrite)
    text = f"{report}\n\nWrote {', '.join(FILES)} to {folder}"
    return Shown(text, {**report.to_dict(), "folder": str(folder)})

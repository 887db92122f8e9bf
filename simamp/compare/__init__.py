"""Running a script on two devices, and explaining where and why the runs part."""

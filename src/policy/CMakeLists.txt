spillway_folder(policy PUBLIC spillway_wamp)
